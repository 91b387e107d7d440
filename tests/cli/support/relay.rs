//! The child process of a scripted server: it passes its stdio on to the test that scripts it.
//! The tests compile it with rustc, so they need no other language.

use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, TcpStream};

fn main() -> std::io::Result<()> {
    let mut test = TcpStream::connect(std::env::args().nth(1).unwrap())?;
    test.set_nodelay(true)?;
    let variables: Vec<_> = std::env::vars().map(|(name, value)| format!("{name}={value}")).collect();
    writeln!(test, "{} {variables:?}", std::process::id())?;
    let script = BufReader::new(test.try_clone()?);
    std::thread::spawn(move || {
        for line in std::io::stdin().lines().map_while(Result::ok) {
            test.write_all(format!("{line}\n").as_bytes()).ok();
        }
        test.shutdown(Shutdown::Write)
    });
    for line in script.lines() {
        match line?.split_at(1) {
            (">", out) => writeln!(std::io::stdout(), "{out}")?,
            ("!", err) => writeln!(std::io::stderr(), "{err}")?,
            (_, code) => std::process::exit(code.parse().unwrap()),
        }
    }
    Ok(())
}
