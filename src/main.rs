fn main() -> std::process::ExitCode {
    hostsim::main()
}
