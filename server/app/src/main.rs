fn main() -> std::process::ExitCode {
    berth_server::main()
}
