//! Names a browser, so that the user can tell logins apart. None of the browser's own text is kept.

// A User-Agent also names what its browser descends from, so the order matters.
const BROWSERS: [(&str, &str); 7] = [
    ("Edg", "Edge"),
    ("SamsungBrowser", "Samsung Internet"),
    ("Firefox", "Firefox"),
    ("FxiOS", "Firefox"),
    ("CriOS", "Chrome"),
    ("Chrome", "Chrome"),
    ("Safari", "Safari"),
];
const SYSTEMS: [(&str, &str); 7] = [
    ("iPhone", "iPhone"),
    ("iPad", "iPad"),
    ("Android", "Android"),
    ("CrOS", "ChromeOS"),
    ("Macintosh", "Mac"),
    ("Windows", "Windows"),
    ("Linux", "Linux"),
];

/// Such as "Safari on iPhone".
pub fn name(user_agent: &str, is_installed: bool) -> Option<String> {
    let find = |names: &[(&str, &'static str)]| names.iter().find(|it| user_agent.contains(it.0)).map(|it| it.1);
    let browser = if is_installed { Some("Installed page") } else { find(&BROWSERS) };
    let parts: Vec<_> = browser.into_iter().chain(find(&SYSTEMS)).collect();
    (!parts.is_empty()).then(|| parts.join(" on "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_browser_is_named_after_itself_and_not_its_ancestors() {
        let iphone = "Mozilla/5.0 (iPhone; CPU iPhone OS 18_5 like Mac OS X) Version/18.5 Mobile/15E148 Safari/604.1";
        let android = "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 Chrome/140.0.0.0 Mobile Safari/537.36";
        assert_eq!(name(iphone, false).unwrap(), "Safari on iPhone");
        assert_eq!(name(iphone, true).unwrap(), "Installed page on iPhone");
        assert_eq!(name(android, false).unwrap(), "Chrome on Android");
        assert_eq!(name("\x1b[2Jcurl/8", false), None);
    }
}
