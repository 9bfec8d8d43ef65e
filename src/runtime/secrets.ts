const secrets = new Set<string>();

/** Marks a value as one that must never leave this process, and hands it back. */
export function keepSecret(value: string): string {
  // Blanking one or two characters wherever they occur would ruin every message and hide nothing.
  if (value.length > 2) secrets.add(value).add(encodeURIComponent(value));
  return value;
}

/** Removes known tokens, and the credentials and query (where a signature lives) of every URL. */
export function redact(text: string): string {
  const withoutTokens = [...secrets]
    .sort((left, right) => right.length - left.length)
    .reduce((result, secret) => result.replaceAll(secret, '[redacted]'), text);
  return (
    withoutTokens
      // A database's password is often written raw, with / and @ in it.
      .replace(/([?&](?:ssl)?password=)[^\s&]*/g, '$1')
      .replace(/(postgres(?:ql)?:\/\/)\S{1,1024}@/g, '$1')
      .replace(/(:\/\/)[^\s/@]{1,512}@/g, '$1')
      .replace(/(:\/\/[^\s?"'<>]{1,2048})\?[^\s"'<>]*/g, '$1')
  );
}
