//! `--privatize` and `--rename`.

use lxopt_ir::Function;
use lxopt_pass::{Context, Options, Outcome, PassInfo, PassResult};

use crate::last_value;
use crate::webs::{self, Goal};

/// `--privatize`.
pub const PRIVATIZE: PassInfo = PassInfo {
    name: "privatize",
    summary: "Give each iteration its own copy of the scalars and work arrays that it only reuses",
    description: "Splits each local into the webs that share no value, and declares each web inside every loop that \
        carries none of its values. A dimension whose subscript is then fixed goes, and so does a store that nothing \
        reads. An argument, or a local that is read after the loop, gets a private copy where that frees a loop from \
        all its dependences: old values are copied in, and the last iteration that writes a cell stores it. So does a work \
        matrix of which a time loop needs only one row at a time.",
    options: &[],
    run: privatize,
};

/// `--rename`.
pub const RENAME: PassInfo = PassInfo {
    name: "rename",
    summary: "Split each variable into the webs that share no value",
    description: "Each read stays with the writes that may reach it, and each such web gets a variable of its own. \
        That removes the anti and output dependences between webs. An argument keeps the webs that hold its first and \
        its last values. A store that nothing reads is removed.",
    options: &[],
    run: |function, _, context| {
        Ok(Outcome::changed_if(webs::split(function, Goal::Rename, context)))
    },
};

fn privatize(function: &mut Function, _: &Options, context: &Context) -> PassResult {
    let is_split = webs::split(function, Goal::Privatize, context);
    context.changed(function);
    let is_copied = last_value::privatize(function, context);
    if is_copied {
        context.changed(function);
        // The remarks of this round would repeat those of the first.
        webs::split(function, Goal::Privatize, &Context::default());
    }
    Ok(Outcome::changed_if(is_split || is_copied))
}
