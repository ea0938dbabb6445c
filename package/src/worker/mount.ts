// The API and the dashboard, under a path of the user's Worker.

export interface MountOptions {
  /** Where the API and the dashboard are served, such as `/inorder`. */
  path?: string;
}

/** `path` with no slash at its end. */
export function mountPoint(path: string): string {
  if (!/^\/[^?#]*$/.test(path)) throw new TypeError('`path` must start with a slash, as in "/inorder".');
  // As a request's URL would spell it.
  return new URL(`https://inorder.invalid${path}`).pathname.replace(/\/+$/, '');
}

/** Answers by `serve`, which sees the path without `base`, or gives `undefined` for a request outside it. */
export function mounted(
  base: string,
  request: Request,
  serve: (request: Request) => Promise<Response>,
): Promise<Response> | undefined {
  const url = new URL(request.url);
  if (url.pathname === base) {
    // The dashboard's links are relative, and work only from behind the slash.
    return Promise.resolve(new Response(null, { status: 308, headers: { location: `${base}/${url.search}` } }));
  }
  if (!url.pathname.startsWith(`${base}/`)) return undefined;
  url.pathname = url.pathname.slice(base.length);
  return serve(new Request(url, request));
}
