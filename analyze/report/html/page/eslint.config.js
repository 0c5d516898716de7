import js from '@eslint/js';
import globals from 'globals';

const MARKUP = ['innerHTML', 'outerHTML', 'insertAdjacentHTML'];

export default [
    js.configs.recommended,
    {
        languageOptions: { globals: globals.browser },
        rules: {
            eqeqeq: 'error',
            'max-len': ['error', 110],
            'no-eval': 'error',
            'no-restricted-properties': ['error', ...MARKUP.map((property) => ({ property }))],
            'no-shadow': 'error',
            'no-var': 'error',
            'prefer-const': 'error',
        },
    },
    { files: ['tests/**'], languageOptions: { globals: globals.node } },
];
