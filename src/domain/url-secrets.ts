/** Removes the credentials and the query, where a signature lives, of every URL in a text. */
export const withoutUrlSecrets = (text: string): string =>
  text
    // A database's password is often written raw, with / and @ in it.
    .replace(/([?&](?:ssl)?password=)[^\s&]*/g, '$1')
    .replace(/(postgres(?:ql)?:\/\/)\S{1,1024}@/g, '$1')
    .replace(/(:\/\/)[^\s/@]{1,512}@(?:[^\s/?#]{0,512}@)?/g, '$1')
    .replace(/(:\/\/[^\s?"'<>]{1,2048})\?[^\s"'<>]*/g, '$1');
