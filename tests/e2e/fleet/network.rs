//! Two network namespaces joined by a veth pair. They are made only inside the tests' own private network.

use std::process::Stdio;

use crate::support::{DRIGA, Home, Output, Running, eventually_eq};

pub const VIEWER: usize = 0;
pub const PEER: usize = 1;

pub struct Network<'a> {
    home: &'a Home,
    /// Each keeps one namespace alive.
    holders: [Running; 2],
}

impl<'a> Network<'a> {
    /// None where the system does not allow it.
    pub fn new(home: &'a Home) -> Option<Self> {
        std::env::var_os("DRIGA_ISOLATED")?;
        let hold = |_| {
            let holder = Running(home.command("unshare").args(["--net", "cat"]).stdin(Stdio::piped()).spawn().unwrap());
            eventually_eq(|| std::fs::read_to_string(format!("/proc/{}/comm", holder.0.id())).unwrap(), "cat\n");
            holder
        };
        let network = Self { home, holders: [VIEWER, PEER].map(hold) };
        let other = network.holders[PEER].0.id();
        let made = network.try_ip(VIEWER, &format!("link add wire type veth peer name wire netns {other}"));
        if made.status != 0 {
            eprintln!("This system gives no veth pair: {}", made.stderr);
            return None;
        }
        for side in [VIEWER, PEER] {
            network.ip(side, &format!("address add {}/24 dev wire", Self::address(side)));
            network.ip(side, "link set wire up");
        }
        Some(network)
    }

    pub fn address(side: usize) -> String {
        format!("10.77.0.{}", side + 1)
    }

    pub fn collect(&self, side: usize, home: &Home) -> Running {
        let mut command = home.command("nsenter");
        command.args([&self.entrance(side), DRIGA, "collect"]);
        home.collect_with(command)
    }

    /// Every frame goes to an address that nobody has, so it is dropped and neither side is told.
    pub fn cut(&self) {
        for side in [VIEWER, PEER] {
            let other = Self::address(1 - side);
            self.ip(side, &format!("neighbour replace {other} lladdr 02:00:00:00:00:99 dev wire nud permanent"));
        }
    }

    pub fn mend(&self) {
        for side in [VIEWER, PEER] {
            self.ip(side, &format!("neighbour delete {} dev wire", Self::address(1 - side)));
        }
    }

    fn entrance(&self, side: usize) -> String {
        format!("--net=/proc/{}/ns/net", self.holders[side].0.id())
    }

    fn try_ip(&self, side: usize, arguments: &str) -> Output {
        Output::of(self.home.command("nsenter").args([&self.entrance(side), "ip"]).args(arguments.split(' ')))
    }

    fn ip(&self, side: usize, arguments: &str) {
        let output = self.try_ip(side, arguments);
        assert_eq!(output.status, 0, "{arguments}: {output:?}");
    }
}

/// A viewer and a peer: across a [`Network`] if there can be one, and otherwise on the loopback address.
pub struct Sites<'a> {
    homes: [&'a Home; 2],
    pub network: Option<Network<'a>>,
}

impl<'a> Sites<'a> {
    pub fn new(viewer: &'a Home, peer: &'a Home) -> Self {
        Self { homes: [viewer, peer], network: Network::new(viewer) }
    }

    pub fn collect(&self, side: usize) -> Running {
        let home = self.homes[side];
        self.network.as_ref().map_or_else(|| home.collect(), |network| network.collect(side, home))
    }

    pub fn listen(&self) -> String {
        self.network.as_ref().map_or(super::LOOPBACK.into(), |_| format!("--listen {}:7419", Network::address(PEER)))
    }
}
