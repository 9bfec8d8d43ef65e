/** Every string and payload in a workflow history as plain text, to search for what must not be there. */
export function textOf(value) {
  if (ArrayBuffer.isView(value)) return Buffer.from(value).toString();
  return value && typeof value === 'object' ? Object.values(value).map(textOf).join('\n') : String(value);
}
