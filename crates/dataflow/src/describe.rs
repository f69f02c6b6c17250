//! Reaching definitions in words.

use itertools::Itertools;
use lxopt_ir::{Expr, Function};
use lxopt_poly::vars;
use lxopt_sets::{Conj, GaveUp, Set, Solver, Var};

use crate::{Accesses, Action, Reaching, Site, earlier_iterator};

impl Accesses {
    /// One line for each source of `read`, such as `S1(i - 1) if i >= 1` or `maybe S2(i, turn')`.
    ///
    /// A prime marks an iterator of the write, and `e0`, `e1`, … are the subscripts of a read at the exit.
    pub fn describe(
        &self,
        function: &Function,
        sites: &[Site],
        read: &Site,
        reaching: &Reaching,
        solver: &Solver,
    ) -> Result<Vec<String>, GaveUp> {
        let mut names = Function { vars: function.vars.clone(), ..Function::default() };
        let mut known: Vec<(Var, Expr)> = Vec::new();
        let mut name = |var, text: String| known.push((var, names.new_iterator(text).into()));
        for depth in 0..read.depth() {
            name(vars::iterator(depth), self.iterator_name(function, read, depth));
        }
        (0..read.subscripts.len()).for_each(|own| name(vars::subscript(own), format!("e{own}")));
        let mut writer = Writer { accesses: self, names, known, solver };
        let context = read.domain.intersect(&self.context);
        let mut lines = Vec::new();
        for candidate in &reaching.candidates {
            let site = &sites[candidate.site];
            let shared = candidate.order.shared();
            let mut instance = Vec::new();
            for depth in 0..site.depth() {
                let prime = if depth < shared { "" } else { "'" };
                instance.push(self.iterator_name(function, site, depth) + prime);
                let stand_in = writer.names.new_iterator(instance[depth].clone());
                writer.known.push((earlier_iterator(depth), stand_in.into()));
            }
            let own_domain = site.domain.substitute(&|var| {
                let depth = vars::depth_of(var).filter(|&depth| depth >= shared)?;
                Some(earlier_iterator(depth).into())
            });
            let mut context = context.clone();
            context.extend(
                own_domain
                    .constraints()
                    .iter()
                    .filter(|own| {
                        (shared..site.depth()).any(|depth| own.involves(earlier_iterator(depth)))
                    })
                    .cloned(),
            );
            let test = writer.condition([candidate.pairs.clone()], &context)?;
            lines.push(format!("maybe {}{test}", call(&site.name, &instance)));
        }
        let definitions =
            reaching.definitions.iter().filter(|own| sites[own.site].action != Action::Kill);
        let mut grouped: indexmap::IndexMap<String, Vec<Conj>> = Default::default();
        for own in definitions {
            let instance = own.instance.iter().map(|aff| writer.show(aff)).collect_vec();
            grouped
                .entry(call(&sites[own.site].name, &instance))
                .or_default()
                .push(own.reads.clone());
        }
        if !reaching.from_entry.is_empty() {
            grouped.entry("entry".into()).or_default().extend(reaching.from_entry.iter().cloned());
        }
        for (source, reads) in grouped {
            lines.push(source + &writer.condition(reads, &context)?);
        }
        Ok(lines)
    }

    /// A site with its iterators, such as `S2(i, j)`.
    pub fn show_instance(&self, function: &Function, site: &Site) -> String {
        let iterators = (0..site.depth()).map(|depth| self.iterator_name(function, site, depth));
        call(&site.name, &iterators.collect_vec())
    }

    fn iterator_name(&self, function: &Function, site: &Site, depth: usize) -> String {
        let is_while = |own: &&usize| self.loops[**own].iterator.is_none();
        match (
            self.loops[site.loops[depth]].iterator,
            site.loops[..depth].iter().filter(is_while).count(),
        ) {
            (Some(iterator), _) => function.name_of(iterator).into(),
            (None, 0) => "turn".into(),
            (None, outer) => format!("turn{}", outer + 1),
        }
    }
}

fn call(name: &str, arguments: &[String]) -> String {
    if arguments.is_empty() { name.into() } else { format!("{name}({})", arguments.join(", ")) }
}

struct Writer<'a> {
    accesses: &'a Accesses,
    /// Holds a stand-in for each variable of the sets.
    names: Function,
    known: Vec<(Var, Expr)>,
    solver: &'a Solver,
}

impl Writer<'_> {
    fn stand_in(&self, var: Var) -> Expr {
        self.known.iter().rfind(|own| own.0 == var).expect("every variable is named").1.clone()
    }

    fn show(&self, aff: &lxopt_sets::Aff) -> String {
        self.names.show(&self.accesses.symbols.expr(aff, &|var| self.stand_in(var)))
    }

    /// ` if` and the test for `pieces` within `context`, or nothing if that always holds.
    fn condition(
        &self,
        pieces: impl IntoIterator<Item = Conj>,
        context: &Conj,
    ) -> Result<String, GaveUp> {
        let merged = self.solver.coalesce(&pieces.into_iter().collect())?;
        let needed: Set =
            merged.pieces().iter().map(|own| self.solver.gist(own, context)).try_collect()?;
        let test = self.accesses.symbols.union_test(&needed, &|var| self.stand_in(var));
        Ok(if test == Expr::bool(true) {
            String::new()
        } else {
            format!(" if {}", self.names.show(&test))
        })
    }
}
