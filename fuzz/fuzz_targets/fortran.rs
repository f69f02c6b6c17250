//! Any text, in either form, is refused with a reason or becomes valid IR.
#![no_main]

use lxopt_fortran_input::{Form, Options, read};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for form in [Form::Free, Form::Fixed(72)] {
        match read(text, None, &Options { form, only: Vec::new(), skip: Vec::new() }) {
            Ok(translation) => {
                lxopt::ir::parse(&translation.module.to_string()).expect("the IR is valid");
            }
            Err(errors) => assert!(errors[0].span.start <= text.len()),
        }
    }
});
