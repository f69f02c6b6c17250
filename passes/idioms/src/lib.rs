//! Replaces loops whose only cycles are known recurrences by parallel algorithms.
//!
//! There are two sweeps. The first finds such loops, moves their state into scalars, and adds a version that threads
//! share in chunks. Each chunk is again such a loop, over private scalars. The second puts all of them in vector lanes.

mod body;
mod lanes;
mod prepare;
mod recognize;
mod scan;
mod threads;
mod update;

use itertools::Itertools;
use lxopt_ir::{Block, Diagnostic, Function, Stmt, attr, walk_mut};
use lxopt_loops::{AUTO, Aim, LOOP, Refusal, Site, Unnamed, is_claimed, rewrite_loops};
use lxopt_pass::{Context, OptionKind, OptionSpec, Options, Outcome, PassInfo, PassResult};

use prepare::Prepared;
use recognize::idioms;

/// `--idioms`.
pub const IDIOMS: PassInfo = PassInfo {
    name: "idioms",
    summary: "Run reductions, extremes, histograms, scans and linear recurrences on vectors and threads",
    description: "Applies to loops that carry no other dependence; `--fission` isolates them. Integer forms are exact, and \
        so are floating-point minima and maxima with their positions, NaN and signed zeros included. Other \
        floating-point forms need `--fp=reassociate`, and then give the same bits on any number of threads. Unless it is \
        named, a loop inside a parallel one is left to `--tile`.",
    options: &[
        LOOP,
        OptionSpec {
            name: "chunk",
            kind: OptionKind::Int(1, 1 << 30),
            default: "",
            help: "start threads for more iterations than this; by default the work is estimated",
        },
        AUTO,
    ],
    run,
};

/// Marks the loops that the first sweep hands to the second.
const FOUND: &str = "idiom";

fn run(function: &mut Function, options: &Options, context: &Context) -> PassResult {
    let mut changed = replace(function, options, context, true)?;
    // Vectors pay at the sizes that `--plain-path` keeps as they were written, and threads do not.
    if let Some(position) = function.body.iter().position(|stmt| stmt.attrs.has(attr::VERSIONS))
        && let [_, plain] = &mut function.body[position].kind.blocks_mut()[..]
        && let [copy] = &mut plain[..]
        && copy.attrs.remove(attr::KEEP).is_some()
    {
        let quiet = Context::new(context.settings.clone());
        changed |= replace(function, options, &quiet, false)?;
        function.body[position].kind.blocks_mut()[1][0].attrs.set_flag(attr::KEEP);
    }
    Ok(Outcome::changed_if(changed))
}

fn replace(
    function: &mut Function,
    options: &Options,
    context: &Context,
    has_threads: bool,
) -> Result<bool, Diagnostic> {
    let aim = Aim { verb: "replace", name: options.text("loop"), unnamed: Unnamed::Try };
    if rewrite_loops(function, context, aim, |site| find(site, options, has_threads))?
        == Outcome::Unchanged
    {
        return Ok(false);
    }
    context.changed(function);
    let aim = Aim { verb: "vectorize", name: None, unnamed: Unnamed::Innermost };
    rewrite_loops(function, context, aim, |site| {
        let Some(found) =
            site.scope.loops.iter().chain([site.stmt]).find(|own| own.attrs.has(FOUND))
        else {
            return Ok(None);
        };
        // The version for one thread speaks for the chunks too.
        let is_chunk = found.attrs.has(attr::PARALLEL);
        match lanes::rewrite(site, options.flag("auto")) {
            Ok(Some((block, lanes))) => {
                if !is_chunk {
                    site.remark(format_args!("runs in {lanes} vector lanes"));
                }
                Ok(Some(block))
            }
            Err(refusal) if !is_chunk => Err(refusal),
            _ => Ok(None),
        }
    })?;
    walk_mut(&mut function.body, &mut |stmt| {
        let is_open = |own: &Stmt| own.as_loop().is_some() && !own.attrs.has(attr::KEEP);
        let is_done = !stmt.kind.blocks().into_iter().flatten().any(|inner| inner.any(&is_open));
        if stmt.attrs.remove(FOUND).is_some() && is_done {
            stmt.attrs.set_flag(attr::KEEP);
        }
    });
    Ok(true)
}

fn find(site: &mut Site, options: &Options, has_threads: bool) -> Result<Option<Block>, Refusal> {
    let is_named = options.text("loop").is_some();
    // After `--tile`, an innermost loop that is still serial has nothing but its own lanes to gain.
    // The same goes for a loop around one of constant length, which a compiler writes out.
    let is_last_chance = options.flag("auto")
        && !body::through_fixed_loop(&site.counted.body).iter().any(Stmt::has_loop)
        && site.scope.loops.iter().all(|own| own.is_threaded() || !is_claimed(own));
    let is_inside_claim = site.scope.loops.iter().any(is_claimed);
    if site.stmt.any(&is_claimed) || !is_named && is_inside_claim && !is_last_chance {
        return if is_named { Err("it is already parallel".into()) } else { Ok(None) };
    }
    let Prepared { before, mut stmt, after, guard } = Prepared::of(site);
    // Most loops update only elements that move with their iterators, and need no analysis.
    let body = stmt.kind.blocks()[0];
    let may_carry = |own: &update::Update| {
        let is_from_data = |subscript| recognize::is_from_data(subscript, body);
        !lxopt_ir::declares(body, own.place.var)
            && (!site.function.is_array(own.place.var)
                || own.place.subscripts.iter().any(is_from_data))
    };
    if !is_named && !update::all(body, site.function).iter().any(may_carry) {
        return Ok(None);
    }
    let study = site.study_of(&stmt, &[])?;
    let found = idioms(site, &study)?;
    if found.is_empty() {
        return if is_named { Err("it carries no dependence".into()) } else { Ok(None) };
    }
    let is_nested = !is_named && (is_inside_claim || site.is_in_parallel_nest());
    let suits_lanes = |own: &recognize::Idiom| {
        matches!(own.kind, recognize::Kind::Extreme(_) | recognize::Kind::Reduction(_))
    };
    if is_nested && !(is_last_chance && found.iter().any(suits_lanes)) {
        return Err("a loop around it is parallel".into());
    }
    stmt.attrs.set_flag(FOUND);
    let names = found.iter().map(|idiom| idiom.describe(site.function)).join(", ");
    let core = match threads::version(site, &study, &found, options) {
        _ if is_nested => stmt,
        Ok(_) if !has_threads => stmt,
        Ok((test, threaded)) => {
            site.remark(format_args!("runs on threads as {names}"));
            Stmt::branch(test, threaded, vec![stmt], site.stmt.span)
        }
        Err(Refusal::Unsuited(reason)) if study.model.depth() == 1 => {
            site.remark(format_args!("is {names}, and stays on one thread: {reason}"));
            stmt
        }
        Err(refusal) => return Err(refusal),
    };
    let block = [before, vec![core], after].concat();
    Ok(Some(guard.wrap(block, site.stmt.span)))
}
