apiVersion: v2
name: wiki
version: 2.0.0
