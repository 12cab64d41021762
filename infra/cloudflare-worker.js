// Sends Waypost's paths to its function URL. wrangler.toml has the routes and the variables.
const WAYPOST_PATHS = /^\/(robots\.txt|sitemap[^/]*\.xml(\.gz)?|wp-sitemap\.xml|waypost-[^/]*\.txt)$/;
const FORWARDED = ["accept-encoding", "if-modified-since", "if-none-match", "user-agent"];

export default {
  fetch(request, env) {
    const { hostname, pathname } = new URL(request.url);
    // A route can end only in *, so it also catches pages such as /sitemap.html.
    if (!WAYPOST_PATHS.test(pathname)) return fetch(request);
    const headers = new Headers([...request.headers].filter(([name]) => FORWARDED.includes(name)));
    headers.set("x-waypost-secret", env.SECRET);
    // The cache key is this URL, so the host in its path keeps hosts apart.
    return fetch(`https://${env.ORIGIN}/_host/${hostname}${pathname}`, {
      method: request.method,
      headers,
      redirect: "manual",
      cf: { cacheEverything: true },
    });
  },
};
