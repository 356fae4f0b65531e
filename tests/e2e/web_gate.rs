//! What the browser's ports do with a client that has no login.

use std::io::{self, Write};
use std::net::{TcpListener, TcpStream};

use crate::support::{Home, PATIENCE, assert_contains, eventually};

/// All that the collector sends before it closes the connection.
fn answer(port: u16, request: &str) -> String {
    let mut stream = eventually(|| TcpStream::connect(("127.0.0.1", port)).map_err(|error| error.to_string()));
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    io::read_to_string(stream).unwrap()
}

#[test]
fn a_login_whose_body_never_comes_loses_its_connection() {
    let home = Home::new();
    let _collector = home.collect();
    let port = home.json("web")["data"]["port"].as_u64().unwrap();
    let request = format!(
        "POST /rpc/driga.v1.BrowserService/LogIn HTTP/1.1\r\nhost: 127.0.0.1:{port}\r\n\
         origin: http://127.0.0.1:{port}\r\ncontent-type: application/grpc-web+proto\r\ncontent-length: 9\r\n\r\n"
    );
    assert_contains(&answer(port.try_into().unwrap(), &request), &["HTTP/1.1 408"]);
}

#[test]
fn an_unlisted_address_is_named_only_if_it_is_well_formed() {
    let (home, port) = (Home::new(), TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port());
    home.configure(&format!("[web]\norigins = ['https://a.test']\nproxy_port = {port}"));
    let _collector = home.collect();
    for (host, named) in [("b.test:8443", "https://b.test:8443"), ("<b>x", "this address")] {
        let refusal = answer(port, &format!("GET / HTTP/1.1\r\nhost: {host}\r\nconnection: close\r\n\r\n"));
        assert_contains(&refusal, &["HTTP/1.1 403", "text/plain", &format!("{named} is not in `web.origins`")]);
    }
}
