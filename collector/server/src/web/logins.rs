//! Links and logins. Only hashes of their secrets are kept, and the time is passed in.

use std::sync::Arc;

use driga_host::random::{digest, secret};
use driga_proto::time::{Millis, timestamp};
use driga_proto::v1::WebLogin;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;
use xxhash_rust::xxh3::xxh3_64;

use super::address::{Address, Entrance};
use super::code;

pub const LOGGED_OUT: &str = "this browser is not logged in; run `driga web` for a new link";
/// How many links, and how many logins, may exist at once. Adding another revokes the oldest.
const MOST: usize = 100;

#[derive(Default, Serialize, Deserialize)]
pub struct Logins {
    /// The local port.
    pub port: u16,
    logins: Vec<Login>,
    #[serde(skip)]
    links: Vec<Link>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Login {
    /// As the browser sees it, which behind a forward or a proxy is not the listener's.
    #[serde(rename = "host")]
    pub address: Address,
    cookie_hash: String,
    pub token_hash: String,
    pub expires_at: Millis,
    /// Release 0.2.0 stored neither this nor the device.
    created_at: Option<Millis>,
    device: Option<String>,
    #[serde(skip)]
    pub ended: CancellationToken,
    /// Each open call holds a clone of its login, and so of this.
    #[serde(skip)]
    holders: Arc<()>,
}

struct Link {
    entrance: Entrance,
    hash: String,
    expires_at: Millis,
    login_lasts: Millis,
    used: CancellationToken,
}

/// A new login's secrets, which only the browser keeps.
pub struct Grant {
    pub cookie: String,
    pub token: String,
    pub expires_at: Millis,
}

impl Login {
    /// It is derived, so that the logins of release 0.2.0 have one too.
    pub fn id(&self) -> String {
        format!("{:08x}", xxh3_64(self.token_hash.as_bytes()) >> 32)
    }

    pub fn describe(&self) -> WebLogin {
        WebLogin {
            id: self.id(),
            origin: self.address.origin(),
            device: self.device.clone(),
            created_at: self.created_at.map(timestamp),
            expires_at: Some(timestamp(self.expires_at)),
            connected: Arc::strong_count(&self.holders) > 1 && !self.ended.is_cancelled(),
        }
    }
}

impl Logins {
    /// Returns the link's secret, and a token that is cancelled when the link is used.
    pub fn add_link(
        &mut self,
        entrance: Entrance,
        expires_at: Millis,
        login_lasts: Millis,
    ) -> (String, CancellationToken) {
        let secret = if entrance == Entrance::Proxy { code::generate() } else { secret() };
        let used = CancellationToken::new();
        self.links.push(Link { entrance, hash: digest(&secret), expires_at, login_lasts, used: used.clone() });
        self.links.drain(..self.links.len().saturating_sub(MOST));
        (secret, used)
    }

    pub fn redeem(&mut self, given: &str, address: Address, device: Option<String>, now: Millis) -> Option<Grant> {
        self.forget_expired(now);
        let entrance = address.entrance();
        let wanted = if entrance == Entrance::Proxy { digest(code::read(given)) } else { digest(given) };
        let link = self.links.remove(self.links.iter().position(|it| it.hash == wanted && it.entrance == entrance)?);
        link.used.cancel();
        let grant = Grant { cookie: secret(), token: secret(), expires_at: now.saturating_add(link.login_lasts) };
        self.logins.push(Login {
            address,
            cookie_hash: digest(&grant.cookie),
            token_hash: digest(&grant.token),
            expires_at: grant.expires_at,
            created_at: Some(now),
            device,
            ended: CancellationToken::new(),
            holders: Arc::default(),
        });
        self.logins.drain(..self.logins.len().saturating_sub(MOST)).for_each(|login| login.ended.cancel());
        Some(grant)
    }

    /// Any other port can set a cookie of the same name, so there may be several.
    pub fn find(&self, address: &Address, cookies: &[&str], token: &str, now: Millis) -> Option<&Login> {
        let token_hash = digest(token);
        let login = self.logins.iter().find(|login| login.token_hash == token_hash)?;
        let has_cookie = cookies.iter().any(|cookie| digest(cookie) == login.cookie_hash);
        (has_cookie && login.address == *address && now < login.expires_at).then_some(login)
    }

    /// The logins that have not expired, the oldest first.
    pub fn current(&mut self, now: Millis) -> &[Login] {
        self.forget_expired(now);
        &self.logins
    }

    pub fn is_empty(&self) -> bool {
        self.logins.is_empty()
    }

    /// Ends some logins and their streams, and returns them.
    pub fn end(&mut self, is_chosen: impl Fn(&Login) -> bool) -> Vec<Login> {
        self.logins.extract_if(.., |login| is_chosen(login)).inspect(|login| login.ended.cancel()).collect()
    }

    /// Ends the links too.
    pub fn end_all(&mut self) {
        std::mem::take(self).end(|_| true);
    }

    fn forget_expired(&mut self, now: Millis) {
        self.links.retain(|link| now < link.expires_at);
        self.end(|login| now >= login.expires_at);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOST: &str = "127.0.0.1:4000";

    fn at(host: &str) -> Address {
        Address::loopback(host).unwrap()
    }

    fn log_in(logins: &mut Logins, now: Millis) -> Grant {
        let (link, _) = logins.add_link(Entrance::Local, now + 10, 100);
        logins.redeem(&link, at(HOST), None, now).unwrap()
    }

    #[test]
    fn a_link_works_once_and_only_in_time() {
        let mut logins = Logins::default();
        let [(first, used), (second, unused)] = [(); 2].map(|()| logins.add_link(Entrance::Local, 10, 100));
        assert!(logins.redeem("", at(HOST), None, 0).is_none());
        assert_eq!(logins.redeem(&first, at(HOST), None, 9).unwrap().expires_at, 109);
        assert!(logins.redeem(&first, at(HOST), None, 9).is_none());
        assert!(logins.redeem(&second, at(HOST), None, 10).is_none());
        assert!(used.is_cancelled() && !unused.is_cancelled());
    }

    #[test]
    fn a_link_works_only_at_the_port_that_it_was_made_for() {
        let (mut logins, proxy) = (Logins::default(), Address::from(&"https://a.test".to_owned().try_into().unwrap()));
        let [local, phone] = [Entrance::Local, Entrance::Proxy].map(|entrance| logins.add_link(entrance, 10, 100).0);
        assert!(logins.redeem(&local, proxy.clone(), None, 0).is_none());
        assert!(logins.redeem(&phone, at(HOST), None, 0).is_none());
        assert!(logins.redeem(&phone.to_uppercase(), proxy, None, 0).is_some());
        assert!(logins.redeem(&local, at(HOST), None, 0).is_some());
    }

    #[test]
    fn only_both_secrets_of_one_login_at_its_host_and_in_its_time_pass_even_after_a_restart() {
        let (mut logins, mut random) = (Logins::default(), fastrand::Rng::with_seed(7));
        let grants = [0, 30, 60].map(|now| log_in(&mut logins, now));
        let saved = serde_json::to_string(&logins).unwrap();
        let secrets: Vec<&str> = grants.iter().flat_map(|grant| [&*grant.cookie, &grant.token]).collect();
        assert!(!secrets.iter().any(|secret| saved.contains(secret)));

        let logins: Logins = serde_json::from_str(&saved).unwrap();
        let guesses = [&secrets[..], &["", &logins.logins[0].cookie_hash, &logins.logins[0].token_hash]].concat();
        let mut passed = 0;
        for _ in 0..3000 {
            let [cookie, token] = [(); 2].map(|()| guesses[random.usize(..guesses.len())]);
            let (host, now) = (random.choice([HOST, "127.0.0.1:4001"]).unwrap(), random.i64(60..170));
            let is_right = |grant: &Grant| grant.cookie == cookie && grant.token == token && now < grant.expires_at;
            let passes = logins.find(&at(host), &["planted", cookie], token, now).is_some();
            assert_eq!(passes, host == HOST && grants.iter().any(is_right));
            passed += usize::from(passes);
        }
        assert!(passed > 0);
    }

    #[test]
    fn one_login_too_many_ends_the_oldest() {
        let mut logins = Logins::default();
        let first = log_in(&mut logins, 0);
        let ended = logins.find(&at(HOST), &[&first.cookie], &first.token, 0).unwrap().ended.clone();
        (0..MOST).for_each(|_| drop(log_in(&mut logins, 0)));
        assert!(ended.is_cancelled() && logins.find(&at(HOST), &[&first.cookie], &first.token, 0).is_none());
        assert_eq!(logins.current(0).len(), MOST);
    }
}
