fn main() -> std::process::ExitCode {
    dubtape::internal::main()
}
