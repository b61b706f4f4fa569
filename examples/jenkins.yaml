# Jenkins as many people run it: a Deployment on a ReadWriteOnce disk of the default class.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: jenkins-home
  labels:
    app: jenkins
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 10Gi
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: jenkins
  labels:
    app: jenkins
spec:
  replicas: 1
  selector:
    matchLabels:
      app: jenkins
  template:
    metadata:
      labels:
        app: jenkins
    spec:
      securityContext:
        fsGroup: 1000
      containers:
        - name: jenkins
          image: jenkins/jenkins:lts
          ports:
            - name: http
              containerPort: 8080
          readinessProbe:
            httpGet:
              path: /login
              port: http
          volumeMounts:
            - name: home
              mountPath: /var/jenkins_home
      volumes:
        - name: home
          persistentVolumeClaim:
            claimName: jenkins-home
---
apiVersion: v1
kind: Service
metadata:
  name: jenkins
spec:
  selector:
    app: jenkins
  ports:
    - name: http
      port: 80
      targetPort: http
