// One file, so that they run one after the other.
import './change-class.ts';
import './restart.ts';
