// Every browser test in one process, since starting a browser costs more than most of them.
import './traced.test.js';
import './made_up.test.js';
import './check.test.js';
import './figures.test.js';
import './navigation.test.js';
import './holders.test.js';
import './looks.test.js';
import './agreement.test.js';
