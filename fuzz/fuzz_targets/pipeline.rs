//! Any text is refused at a place in it, or else prints as a pipeline that reads back the same.
#![no_main]

use lxopt::pass::Pipeline;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let registry = lxopt::registry();
    match Pipeline::parse(&registry, text) {
        Ok(pipeline) => {
            let printed = pipeline.to_string();
            let again = Pipeline::parse(&registry, &printed).expect("what is printed parses");
            assert_eq!(printed, again.to_string());
        }
        Err(error) => assert!(error.offset <= text.len()),
    }
});
