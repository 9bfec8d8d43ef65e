const base = require('../../jest.config.js');

module.exports = { ...base, roots: ['<rootDir>/test/browser'], testPathIgnorePatterns: [], maxWorkers: 1 };
