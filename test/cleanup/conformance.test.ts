import { startYard } from '../support/yard';
import { arrange, cases, comparable, inputOf, settingsOf } from './conformance';

let yard;
beforeAll(async () => (yard = await startYard()));

const asText = (idsByAccount) => Object.values(idsByAccount).map((ids) => ids.map(String).sort());

test.each(cases)('$id: $about', async (testCase) => {
  const shiftMs = Date.now() - Date.parse(testCase.now);
  await yard.reset(settingsOf(testCase));
  arrange(yard, testCase, shiftMs);

  const { reportId } = await yard.run('cleanupQueue', inputOf(testCase, shiftMs));

  const { accounts, stops } = yard.platform;
  const sent = accounts.map(({ token }) => stops.filter((stop) => stop.token === token).map(({ taskId }) => taskId));
  expect(asText(sent)).toEqual(asText(testCase.safeStopped ?? testCase.expected.stopped));
  if (testCase.legacyOnly) return;

  const expected = testCase.expected.report;
  const report = await yard.store.documents.get(reportId);
  const legacyKeys = Object.fromEntries(Object.keys(expected).map((key) => [key, report[key]]));
  expect(comparable(legacyKeys, expected, shiftMs)).toEqual(expected);
  const shouldFail = expected.stopErrors.length > 0 || Object.keys(expected.listingErrors).length === expected.accounts;
  expect(report.failure !== null).toBe(shouldFail);
});
