//! The dashboard: a static page over the public API. `npm run build:dashboard` bundles its sources
//! into `dist`, which is committed so that Cargo needs no Node.

pub const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; \
    style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'";

/// The content type and the content at `path`.
pub fn asset(path: &str) -> Option<(&'static str, &'static str)> {
    Some(match path {
        "/" => ("text/html; charset=utf-8", include_str!("dist/index.html")),
        "/dashboard/app.js" => ("text/javascript; charset=utf-8", include_str!("dist/app.js")),
        "/dashboard/app.css" => ("text/css; charset=utf-8", include_str!("dist/app.css")),
        "/dashboard/icon.svg" => ("image/svg+xml", include_str!("dist/icon.svg")),
        _ => return None,
    })
}
