/**
 * Checks X-Twilio-Signature: an HMAC-SHA1 of the URL followed by each form field's name and value,
 * sorted by name. It uses Web Crypto, so the Worker needs neither Twilio's SDK nor Node's modules.
 */
export async function isSignedByTwilio(
  authToken: string,
  signature: string,
  url: string,
  form: URLSearchParams,
): Promise<boolean> {
  if (!/^[A-Za-z0-9+/]{27}=$/.test(signature)) return false;
  const claimed = Uint8Array.from(atob(signature), (char) => char.charCodeAt(0));
  const fields = [...new Set(form.keys())]
    .sort()
    .flatMap((name) => [...new Set(form.getAll(name))].sort().map((value) => name + value))
    .join('');

  const utf8 = new TextEncoder();
  const hmac = { name: 'HMAC', hash: 'SHA-1' };
  const key = await crypto.subtle.importKey('raw', utf8.encode(authToken), hmac, false, ['verify']);
  for (const spelling of spellings(url)) {
    if (await crypto.subtle.verify(hmac, key, claimed, utf8.encode(spelling + fields))) return true;
  }
  return false;
}

/** Twilio signs some URLs with their port and some without. */
function spellings(url: string): string[] {
  const { protocol, hostname, port, pathname, search } = new URL(url);
  const ports = ['', `:${port || (protocol === 'https:' ? 443 : 80)}`];
  return [url, ...ports.map((suffix) => `${protocol}//${hostname}${suffix}${pathname}${search}`)];
}
