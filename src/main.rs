fn main() -> std::process::ExitCode {
    dubtape::cli::main()
}
