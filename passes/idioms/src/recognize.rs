//! Accounts for every dependence that a loop carries as part of an idiom, or names one that is not.

use itertools::Itertools;
use lxopt_ir::{BinaryOp, Expr, Function, Stmt, VarId, writes};
use lxopt_loops::{Refusal, Site, Study};
use lxopt_pass::FpMode;

use crate::body::{reads, varies};
use crate::update::{self, Extreme, Form, Update};

/// The way in which a loop passes one variable from iteration to iteration.
pub(crate) struct Idiom {
    pub var: VarId,
    pub kind: Kind,
}

pub(crate) enum Kind {
    /// A scalar that nothing but its folds touches.
    Reduction(BinaryOp),
    /// The same for an array whose subscripts come from data.
    Histogram(BinaryOp),
    /// A scalar that nothing but this update touches, and likewise its companions.
    Extreme(Extreme),
    /// A scalar with one update, which is the statement of this number in the body. Others may read it.
    Scan(usize, Form),
}

impl Idiom {
    pub fn describe(&self, function: &Function) -> String {
        let fold = |op| match op {
            BinaryOp::Add => "sum",
            BinaryOp::Mul => "product",
            BinaryOp::Min => "minimum",
            BinaryOp::Max => "maximum",
            _ => "bitwise reduction",
        };
        let kind = match &self.kind {
            Kind::Reduction(op) => fold(*op).into(),
            Kind::Histogram(_) => "histogram".into(),
            Kind::Extreme(own) if own.companions.is_empty() => fold(own.op()).into(),
            Kind::Extreme(own) => format!("{} with its position", fold(own.op())),
            Kind::Scan(_, Form::Fold(op, _)) => format!("running {}", fold(*op)),
            Kind::Scan(..) => "linear recurrence".to_string(),
        };
        format!("a {kind} in '{}'", function.name_of(self.var))
    }
}

/// The idioms of a loop. It carries no dependence but theirs.
pub(crate) fn idioms(site: &Site, study: &Study) -> Result<Vec<Idiom>, Refusal> {
    let (function, body) = (&*site.function, &study.header.counted.body);
    let updates = update::all(body, function);
    let is_companion =
        |var| updates.iter().any(|own| own.targets()[1..].iter().any(|target| target.var == var));
    let (mut found, mut explained) = (Vec::new(), Vec::new());
    // Companions come last, when their extremes are known.
    for dependence in
        study.carried().unique_by(|own| own.var).sorted_by_key(|own| is_companion(own.var))
    {
        let var = dependence.var;
        if explained.contains(&var) {
            continue;
        }
        let own = updates.iter().filter(|own| own.place.var == var).collect_vec();
        let kind = classify(var, &own, body, function)
            .ok_or_else(|| format!("it carries the {}", site.nest(study).describe(dependence)))?;
        let is_exact =
            function.vars[var].ty.scalar.is_integer() || matches!(kind, Kind::Extreme(_));
        let idiom = Idiom { var, kind };
        if !is_exact
            && site.context.settings.fp < FpMode::Reassociate
            && !site.stmt.may_reassociate(var)
        {
            return Err(format!(
                "{} needs --fp=reassociate, or in C '#pragma lxopt fp(reassociate)'",
                idiom.describe(function)
            )
            .into());
        }
        explained.extend(own.iter().flat_map(|own| own.targets()).map(|target| target.var));
        found.push(idiom);
    }
    Ok(found)
}

fn classify(var: VarId, updates: &[&Update], body: &[Stmt], function: &Function) -> Option<Kind> {
    let mut scratch = Function { vars: function.vars.clone(), ..Function::default() };
    let others =
        update::replaced(body, &mut scratch, &mut |own, _| (own.place.var == var).then(Vec::new));
    let is_private = |var| !reads(&others, var) && !writes(&others, var);
    let folds =
        updates.iter().map(|own| if let Form::Fold(op, _) = own.form { Some(op) } else { None });
    if let (Ok(Some(op)), true) = ({ folds }.all_equal_value(), is_private(var)) {
        let is_binned =
            |own: &&Update| own.place.subscripts.iter().any(|own| is_from_data(own, body));
        return match function.is_array(var) {
            true => updates.iter().all(is_binned).then_some(Kind::Histogram(op)),
            false => Some(Kind::Reduction(op)),
        };
    }
    let [update] = updates else { return None };
    let targets = update.targets().into_iter().map(|target| target.var).collect_vec();
    if targets.iter().any(|&own| {
        function.is_array(own) || writes(&others, own) || crate::body::is_own(body, own)
    }) {
        return None;
    }
    match &update.form {
        Form::Extreme(own) => {
            let is_alone = |&var: &VarId| {
                is_private(var) && !update.operands().iter().any(|own| own.mentions(var))
            };
            (own.doubt.is_none() && targets.iter().all(is_alone) && targets.iter().all_unique())
                .then(|| Kind::Extreme(own.clone()))
        }
        form => {
            let position = body.iter().position(|own| {
                Update::of(own, function).is_some_and(|own| own.place.var == var)
            })?;
            // A counter that steers accesses is an induction variable, which has a closed form.
            let steers = |own: &Stmt| {
                let mut found = own
                    .target()
                    .is_some_and(|target| target.subscripts.iter().any(|own| own.mentions(var)));
                own.walk_exprs(&mut |node| {
                    found |= matches!(node, Expr::Load(_)) && node.mentions(var)
                });
                found
            };
            (!others.iter().any(|own| own.any(&steers))).then(|| Kind::Scan(position, form.clone()))
        }
    }
}

/// Whether `expr` reads an array, a `var` of the body, or something that it assigns.
pub(crate) fn is_from_data(expr: &Expr, body: &[Stmt]) -> bool {
    let is_iterator =
        |var| lxopt_ir::any(body, &|own| own.as_loop().is_some_and(|inner| inner.var == var));
    expr.has_load()
        || expr
            .any(&|node| matches!(node, Expr::Var(var) if !is_iterator(*var)) && varies(body, node))
}
