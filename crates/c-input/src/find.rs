//! Picks the regions: the longest runs of statements that can be translated.
//!
//! A run that cannot is cut around the statement at fault. That statement is then tried alone, and
//! if it fails again the search goes on inside it.

use std::collections::HashSet;

use itertools::Itertools;
use lxopt_ir::{Diagnostic, Span};

use crate::ast::{Stmt, StmtKind, Unit};
use crate::host::Host;
use crate::lower::{self, Declined, Stop};
use crate::pragma::{self, Pragma};
use crate::region::{Outlined, Region, Site};
use crate::rounding::Products;
use crate::text::{Text, contains};
use crate::{Options, as_read};

/// The search tries each level of a nest in turn, so its time grows with a power of the depth.
const DEEPEST_NEST: usize = 32;

type Found<T = ()> = Result<T, Diagnostic>;

pub(crate) fn regions(
    unit: &Unit,
    text: &Text,
    options: &Options,
    prefix: &str,
) -> Found<(Vec<Outlined>, Vec<Diagnostic>)> {
    let scops = scops(text)?;
    let unknown = options.only.iter().filter(|name| !unit.functions.contains_key(*name));
    let mut diagnostics = unknown
        .map(|name| {
            Diagnostic::remark(Span::default(), format!("no function '{name}' is defined here"))
        })
        .collect_vec();
    let (mut hosts, mut names) = (Vec::new(), HashSet::new());
    let with_loops = unit.functions.values().filter(|function| function.body.has_loop());
    for host in with_loops.filter_map(|function| Host::new(unit, text, function, options)) {
        let Host { function, insertion, .. } = host;
        let mut search =
            Search { host, scops: &scops, regions: Vec::new(), diagnostics: &mut diagnostics };
        search.function()?;
        let mut sites = Vec::new();
        for mut region in search.regions {
            let numbered = (1..).map(|number| {
                if number == 1 {
                    function.name.clone()
                } else {
                    format!("{}_{number}", function.name)
                }
            });
            let numbered =
                numbered.map(|name| name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
            region.kernel.function.name =
                numbered.into_iter().find(|name| names.insert(name.clone())).unwrap_or_default();
            let lines = [text.line(region.span.start), text.line(region.span.end)];
            let (as_read, products) =
                (as_read::of_region(host, &region, prefix), Products::of(host, &region));
            sites.push(Site {
                region,
                lines,
                as_read,
                products,
                may_inline: !function.has_attributes,
            });
        }
        hosts.push(Outlined {
            name: function.name.clone(),
            insertion: (insertion, text.line(insertion)),
            sites,
        });
    }
    Ok((hosts, diagnostics))
}

/// The text between each `#pragma scop` and its `#pragma endscop`; with none, the whole file.
fn scops(text: &Text) -> Found<Vec<(Span, bool)>> {
    let (mut scops, mut open) = (Vec::new(), None);
    for line in text.directives(text.whole()) {
        match (Pragma::of(line)?, open) {
            (Some(Pragma::Scop), None) => open = Some(line.span),
            (Some(Pragma::EndScop), Some(start)) => {
                scops.push((Span { start: start.end, end: line.span.start }, true));
                open = None;
            }
            (Some(Pragma::Scop), Some(_)) => break,
            (Some(Pragma::EndScop), None) => {
                return Err(Diagnostic::error(line.span, "no '#pragma scop' comes before this"));
            }
            _ => {}
        }
    }
    match open {
        Some(span) => Err(Diagnostic::error(span, "this '#pragma scop' has no '#pragma endscop'")),
        None if scops.is_empty() => Ok(vec![(text.whole(), false)]),
        None => Ok(scops),
    }
}

struct Search<'a> {
    host: Host<'a>,
    /// Each with whether pragmas mark it.
    scops: &'a [(Span, bool)],
    regions: Vec<Region>,
    diagnostics: &'a mut Vec<Diagnostic>,
}

impl<'a> Search<'a> {
    fn function(&mut self) -> Found {
        let body = &self.host.function.body;
        let mut too_deep = None;
        body.walk(&mut |stmt| {
            if too_deep.is_none() && stmt.is_loop() && stmt.loop_depth() > DEEPEST_NEST {
                too_deep = Some(stmt);
            }
        });
        let Some(nest) = too_deep else { return self.inside(body, 0) };
        let reason =
            format!("the loops of its function nest deeper than the limit of {DEEPEST_NEST}");
        self.remark(nest, Declined { span: nest.span, reason, advice: None });
        Ok(())
    }

    /// Searches the statements in `parent`, leaving the next `claimed` levels of loops to a foreign pragma.
    fn inside(&mut self, parent: &'a Stmt, claimed: usize) -> Found {
        let children = match &parent.kind {
            StmtKind::Loop(turns) => vec![&*turns.body],
            _ => parent.children(),
        };
        let is_block = matches!(parent.kind, StmtKind::Block(_));
        let mut run: Vec<&Stmt> = Vec::new();
        for (position, &stmt) in children.iter().enumerate() {
            let claim = self.claim(stmt)?;
            let is_candidate = claimed == 0
                && claim == Some(0)
                && self.scop(stmt).is_some()
                && self.has_own_text(parent, &children, position);
            if !is_candidate
                || !is_block
                || run.last().is_some_and(|last| !self.are_neighbours(last, stmt))
            {
                self.run(&std::mem::take(&mut run))?;
            }
            if is_candidate {
                run.push(stmt);
            } else if let Some(claim) = claim {
                self.inside(stmt, claimed.max(claim).saturating_sub(stmt.is_loop().into()))?;
            }
        }
        self.run(&run)
    }

    fn scop(&self, stmt: &Stmt) -> Option<(Span, bool)> {
        self.scops.iter().copied().find(|scop| contains(scop.0, stmt.span))
    }

    /// How many levels of loops the pragmas before a statement claim; `None` for all that is in it.
    fn claim(&mut self, stmt: &Stmt) -> Found<Option<usize>> {
        let text = self.host.text;
        let pragmas = pragma::before(text, stmt.span.start)?;
        let is_hint_apart = text
            .directives_before(self.start(stmt))
            .iter()
            .any(|line| Pragma::of(line) == Ok(Some(Pragma::Hint)));
        // A macro that expands to nothing here may expand to a pragma under other flags.
        let follows_macro = text.token_before(stmt.span.start).is_some_and(|token| {
            let expansion = text
                .expansion_at(token.span.start)
                .filter(|expansion| expansion.end <= stmt.span.start);
            token.is_name
                || expansion.is_some_and(|expansion| !self.is_part_of_statement(expansion))
        });
        let claims = pragmas.iter().filter_map(|pragma| match pragma {
            Pragma::Off => Some((None, "'#pragma lxopt off' stands before it")),
            Pragma::Foreign(levels) => Some((*levels, "the pragma before it keeps its meaning")),
            _ => None,
        });
        let hidden =
            [(follows_macro, None), (is_hint_apart, Some(1))].into_iter().filter(|claim| claim.0);
        let claims = claims.chain(hidden.map(|claim| (claim.1, "a pragma may stand before it")));
        let Some((levels, reason)) = claims.max_by_key(|claim| claim.0.unwrap_or(usize::MAX))
        else {
            return Ok(Some(0));
        };
        self.remark(stmt, Declined { span: stmt.span, reason: reason.into(), advice: None });
        Ok(levels)
    }

    /// Whether the use of a macro gave rise to any syntax.
    fn is_part_of_statement(&self, expansion: Span) -> bool {
        let mut found = false;
        self.host.function.body.walk(&mut |stmt| {
            let spans = stmt.exprs().into_iter().map(|expr| expr.span).chain([stmt.span]);
            found |= spans
                .into_iter()
                .any(|span| span.start == expansion.start || span.end == expansion.end);
        });
        found
    }

    /// Whether no macro spells both a part of a statement and something around it.
    fn has_own_text(&mut self, parent: &Stmt, siblings: &[&Stmt], position: usize) -> bool {
        let (text, stmt) = (self.host.text, siblings[position]);
        let span = stmt.span;
        let shares_end = match &parent.kind {
            StmtKind::Block(_) => span.end >= parent.span.end,
            StmtKind::Loop(turns) => {
                !turns.tests_first && text.expansion_at(span.end.saturating_sub(1)).is_some()
            }
            _ => false,
        };
        let is_apart = span.start > parent.span.start
            && !shares_end
            && parent
                .exprs()
                .iter()
                .all(|expr| expr.span.end <= span.start || expr.span.start >= span.end)
            && position
                .checked_sub(1)
                .is_none_or(|previous| siblings[previous].span.end <= span.start)
            && siblings.get(position + 1).is_none_or(|next| span.end <= next.span.start);
        if !is_apart {
            self.remark(
                stmt,
                Declined {
                    span,
                    reason: "a macro spells it together with what is around it".into(),
                    advice: None,
                },
            );
        }
        is_apart
    }

    fn are_neighbours(&self, first: &Stmt, second: &Stmt) -> bool {
        let gap = Span { start: first.span.end, end: second.span.start };
        self.scop(first) == self.scop(second) && pragma::check_movable(self.host.text, gap).is_ok()
    }

    /// Where a statement starts, with the pragmas that belong to it.
    fn start(&self, stmt: &Stmt) -> usize {
        let lines = self.host.text.directives_before(stmt.span.start).iter().rev();
        let attached = lines.take_while(|line| {
            Pragma::of(line).is_ok_and(|pragma| pragma.is_some_and(|pragma| pragma.is_attached()))
        });
        attached.last().map_or(stmt.span.start, |line| line.span.start)
    }

    fn run(&mut self, run: &[&'a Stmt]) -> Found {
        let (Some(first), Some(last)) = (run.first(), run.last()) else { return Ok(()) };
        if !run.iter().any(|stmt| stmt.has_loop()) {
            return Ok(());
        }
        // Unless the user has marked it, a region starts and ends with a loop.
        let is_marked = self.scop(first).is_some_and(|scop| scop.1);
        let loops = run.iter().positions(|stmt| stmt.is_loop() || is_marked).collect_vec();
        let (Some(&from), Some(&to)) = (loops.first(), loops.last()) else {
            return run.iter().try_for_each(|stmt| self.inside(stmt, 0));
        };
        if to - from + 1 < run.len() {
            return [&run[..from], &run[from..=to], &run[to + 1..]]
                .into_iter()
                .try_for_each(|part| self.run(part));
        }
        let declined =
            match self.translate(run, Span { start: self.start(first), end: last.span.end }) {
                // The loops beside one with a rare branch or a loan do not share its fate.
                Ok(region) if let (Some(span), 2..) = (region.doubt(), run.len()) => {
                    Declined { span, reason: String::new(), advice: None }
                }
                Ok(mut region) => {
                    self.diagnostics.append(&mut region.warnings);
                    let (doubt, has_rare_branch) = (region.doubt(), region.rare.is_some());
                    self.regions.push(region);
                    return doubt.map_or(Ok(()), |_| self.within_original(first, has_rare_branch));
                }
                Err(Stop::Declined(declined)) => declined,
                Err(Stop::Error(error)) => return Err(error),
                Err(Stop::Written(_) | Stop::MayLeave) => {
                    unreachable!("the translation starts again by itself")
                }
            };
        if run.len() == 1 {
            self.remark(first, declined);
            return self.inside(first, 0);
        }
        let fault = run.iter().position(|stmt| declined.span.start < stmt.span.end).unwrap_or(0);
        [&run[..fault], &run[fault..=fault], &run[fault + 1..]]
            .into_iter()
            .try_for_each(|part| self.run(part))
    }

    /// The original text runs whenever a rare branch is taken or a stamp is missing, so its inner loops become regions too.
    fn within_original(&mut self, stmt: &'a Stmt, may_have_stamps: bool) -> Found {
        let (said, host) = (self.diagnostics.len(), self.host);
        self.host.takes_loans &= may_have_stamps;
        self.inside(stmt, 0)?;
        self.host = host;
        self.diagnostics.truncate(said);
        Ok(())
    }

    fn translate(&self, run: &[&Stmt], span: Span) -> Result<Region, Stop> {
        let decline = |span, reason| Stop::Declined(Declined { span, reason, advice: None });
        if let Some(obstacle) = self.host.obstacle {
            return Err(decline(span, obstacle.into()));
        }
        pragma::check_movable(self.host.text, span)
            .map_err(|(span, reason)| decline(span, reason))?;
        let after = Span { start: span.end, end: self.host.function.body.span.end };
        for stmt in run {
            let StmtKind::Decl(declared) = &stmt.kind else { continue };
            for (var, _) in declared {
                let name = &self.host.unit.variables[*var].name;
                let mut is_named_later =
                    self.host.text.names(after).any(|(_, other)| other == name);
                self.host.function.body.walk_exprs(&mut |node| {
                    is_named_later |= node.as_var() == Some(*var) && node.span.start >= span.end
                });
                if is_named_later {
                    return Err(decline(stmt.span, format!("'{name}' is used after it")));
                }
            }
        }
        lower::region(self.host, run, span)
    }

    fn remark(&mut self, stmt: &Stmt, Declined { span, reason, advice }: Declined) {
        if !stmt.is_loop() || stmt.span == Span::default() || self.scop(stmt).is_none() {
            return;
        }
        let (text, place) = (self.host.text, self.host.text.first_line(stmt.span));
        let mut remark = Diagnostic::remark(place, format!("this loop stays as it is: {reason}"));
        if span.start > place.start || advice.is_some() {
            remark = remark.with_note(text.first_line(span), advice.unwrap_or("that is here"));
        }
        self.diagnostics.push(remark);
    }
}
