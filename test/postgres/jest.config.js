const base = require('../../jest.config.js');

module.exports = { ...base, roots: ['<rootDir>/test/postgres'], testPathIgnorePatterns: [], maxWorkers: 1 };
