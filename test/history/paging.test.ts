import fc from 'fast-check';
import { readChangedPages, readEveryPage } from '../../src/domain/history/paging';

const ids = (count, from = 1) => Array.from({ length: count }, (_, at) => String(from + at));

function listOf(rows, news = []) {
  const list = { rows, pagesRead: [], seen: new Set(), afterRead: () => undefined };
  const readPage = async (page) => {
    const taskIds = list.rows.slice((page - 1) * 10, page * 10);
    const reply = { taskIds, total: list.rows.length, pages: Math.ceil(list.rows.length / 10) };
    list.pagesRead.push(page);
    taskIds.forEach((id) => list.seen.add(id));
    list.afterRead();
    return { ...reply, hadNews: taskIds.some((id) => news.includes(id)) };
  };
  return Object.assign(list, { readPage });
}

test('an unchanged list costs two pages', async () => {
  const list = listOf(ids(1000));
  expect(await readChangedPages(list.readPage, { listed: ids(1000), open: [] })).toBe(true);
  expect(list.pagesRead).toEqual([1, 100]);
});

test.each([
  ['oldest', ids(1000), [1, 100, 99, 98, 97]],
  ['newest', ids(1000).reverse(), [1, 100, 2, 3, 4]],
])('with the %s task first, only the end with the new and open tasks is read', async (_, rows, pages) => {
  const list = listOf(rows, ids(15, 986));
  expect(await readChangedPages(list.readPage, { listed: ids(985), open: ['965'] })).toBe(true);
  expect(list.pagesRead).toEqual(pages);
});

test('a task that has left the list is noticed', async () => {
  expect(await readChangedPages(listOf(ids(49)).readPage, { listed: ids(50), open: [] })).toBe(false);
});

test('in any order, every new and every open task is seen, and no page twice', async () => {
  const some = fc.subarray(ids(95), { maxLength: 4 });
  await fc.assert(
    fc.asyncProperty(fc.shuffledSubarray(ids(95), { minLength: 95 }), some, some, async (rows, added, open) => {
      const list = listOf(rows, added);
      const listed = rows.filter((id) => !added.includes(id));
      expect(await readChangedPages(list.readPage, { listed, open })).toBe(true);
      expect([...list.seen]).toEqual(expect.arrayContaining([...added, ...open]));
      expect(new Set(list.pagesRead).size).toBe(list.pagesRead.length);
    }),
    { seed: 1 },
  );
});

test('a steady list is read once, and one that shifts is read again', async () => {
  const list = listOf(ids(30));
  expect((await readEveryPage(list.readPage)).size).toBe(30);
  expect(list.pagesRead).toEqual([1, 2, 3]);

  list.afterRead = () => (list.rows = ids(29, 2));
  expect(await readEveryPage(list.readPage)).toContain('11');
});
