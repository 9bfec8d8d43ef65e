const { readFileSync } = require('node:fs');
const Sequencer = require('@jest/test-sequencer').default;

const startsProcesses = ({ path }) => /support\/(yard|cli)'/.test(readFileSync(path, 'utf8'));

/** With no timings yet, Jest goes by file size, and would end on a slow file with one core idle. */
module.exports = class extends Sequencer {
  sort(tests) {
    const sorted = super.sort(tests);
    return [...sorted.filter(startsProcesses), ...sorted.filter((test) => !startsProcesses(test))];
  }
};
