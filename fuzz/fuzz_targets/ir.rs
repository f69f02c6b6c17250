//! Any text is refused with a reason, or else prints as text that reads back the same.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| match lxopt::ir::parse(text) {
    Ok(module) => {
        let printed = module.to_string();
        let again = lxopt::ir::parse(&printed).expect("what is printed parses");
        assert_eq!(printed, again.to_string());
    }
    Err(errors) => assert!(errors[0].span.start <= text.len()),
});
