//! Affine maps and sets, for the expressions that MLIR's rules let be one.
//!
//! A map's *dimensions* are iterators of affine loops, and its *symbols* are values of the function's
//! outermost block. Any harmless expression over such values can be computed there, and so be a symbol.

use indexmap::IndexMap;
use itertools::Itertools;
use lxopt_ir::BinaryOp::{self, *};
use lxopt_ir::{Expr, Scalar, Type, UnaryOp};

use super::{Dialect, Emitter};
use crate::builder::{Op, Val, identity};

/// MLIR folds the constants of a map without looking for overflow, so large ones become symbols.
const LARGEST_CONSTANT: u64 = 1 << 32;

/// A map or a set as an attribute, with its dimensions and then its symbols.
pub(super) struct Map<'c> {
    pub(super) attr: String,
    pub(super) operands: Vec<Val<'c>>,
}

#[derive(Default)]
struct Inputs<'c> {
    dims: IndexMap<usize, Val<'c>>,
    symbols: IndexMap<usize, Val<'c>>,
}

impl<'c> Emitter<'_, 'c> {
    pub(super) fn affine_map(&mut self, results: &[Expr]) -> Option<Map<'c>> {
        let results = results.iter().map(|result| (result.clone(), "")).collect_vec();
        self.affine("affine_map", "->", &results)
    }

    /// The set in which `test` holds, if that is a conjunction of affine comparisons.
    pub(super) fn affine_set(&mut self, test: &Expr) -> Option<Map<'c>> {
        let mut constraints = Vec::new();
        for comparison in test.unchain(And) {
            let Expr::Binary(op, left, right) = comparison else { return None };
            if self.function.type_of(right) != Type::INDEX {
                return None;
            }
            let (low, high) = match op {
                Eq => {
                    constraints.push((*left.clone() - *right.clone(), " == 0"));
                    continue;
                }
                Lt | Le => (left, right),
                Gt | Ge => (right, left),
                _ => return None,
            };
            let gap = i64::from(matches!(op, Lt | Gt));
            let pairs = high.unchain(Min).into_iter().cartesian_product(low.unchain(Max));
            constraints
                .extend(pairs.map(|(high, low)| (high.clone() - low.clone() - gap, " >= 0")));
        }
        // An empty or reversed range must not look otherwise because a difference overflowed.
        let is_large =
            |expr: &Expr| expr.as_int().is_some_and(|c| c.unsigned_abs() > LARGEST_CONSTANT);
        if test.any(&is_large) {
            return None;
        }
        self.affine("affine_set", ":", &constraints)
    }

    /// The map for a loop bound, which is the `extreme` (`min` or `max`) of its results.
    pub(super) fn affine_bound(
        &mut self,
        bound: &Expr,
        extreme: BinaryOp,
        plus: i64,
    ) -> Option<(Map<'c>, usize)> {
        let terms =
            bound.unchain(extreme).into_iter().map(|term| term.clone() + plus).collect_vec();
        Some((self.affine_map(&terms)?, terms.len()))
    }

    /// The value of a new variable, as a dimension or a symbol if it can be one.
    pub(super) fn affine_value(&mut self, expr: &Expr) -> Val<'c> {
        if self.dialect != Dialect::Affine || self.function.type_of(expr) != Type::INDEX {
            return self.expr(expr);
        }
        if self.is_symbol(expr) {
            return self.at_depth(1, |this| this.expr(expr));
        }
        let Some(map) = self.affine_map(std::slice::from_ref(expr)) else { return self.expr(expr) };
        let value =
            self.b.pure(Op::new("affine.apply", &map.operands).attr("map", map.attr), "index");
        self.dims.insert(identity(value));
        value
    }

    fn affine(&mut self, kind: &str, arrow: &str, entries: &[(Expr, &str)]) -> Option<Map<'c>> {
        if self.dialect != Dialect::Affine || !entries.iter().all(|entry| self.is_affine(&entry.0))
        {
            return None;
        }
        let mut inputs = Inputs::default();
        let entries =
            entries.iter().map(|(expr, tail)| self.spell(expr, &mut inputs) + tail).join(", ");
        let names = |letter, count| (0..count).map(|n| format!("{letter}{n}")).join(", ");
        let (dims, symbols) = (names('d', inputs.dims.len()), names('s', inputs.symbols.len()));
        Some(Map {
            attr: format!("{kind}<({dims})[{symbols}] {arrow} ({entries})>"),
            operands: inputs.dims.into_values().chain(inputs.symbols.into_values()).collect(),
        })
    }

    fn is_affine(&self, expr: &Expr) -> bool {
        self.is_linear_node(expr) || self.is_symbol(expr)
    }

    /// Whether the root of `expr` can be written in a map, and its operands too.
    fn is_linear_node(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Int(..) => small_constant(expr).is_some(),
            Expr::Var(var) => self.dims.contains(&identity(self.values[var])),
            Expr::Unary(UnaryOp::Neg, a) => self.is_affine(a),
            Expr::Binary(Add | Sub, a, b) => self.is_affine(a) && self.is_affine(b),
            Expr::Binary(Mul, a, b) if small_constant(a).is_some() => self.is_affine(b),
            Expr::Binary(Mul, a, b) => small_constant(b).is_some() && self.is_affine(a),
            Expr::Binary(FloorDiv | CeilDiv | Mod, a, b) => {
                small_constant(b) > Some(0) && self.is_affine(a)
            }
            _ => false,
        }
    }

    fn is_symbol(&self, expr: &Expr) -> bool {
        let is_nested =
            |node: &Expr| matches!(node, Expr::Var(var) if !self.b.is_outermost(self.values[var]));
        self.b.depth() == 1 || !expr.any(&is_nested) && self.is_speculatable(expr)
    }

    fn spell(&mut self, expr: &Expr, inputs: &mut Inputs<'c>) -> String {
        match expr {
            _ if !self.is_linear_node(expr) => {
                let value = self.at_depth(1, |this| this.expr(expr));
                format!("s{}", inputs.symbols.insert_full(identity(value), value).0)
            }
            Expr::Int(value, _) => format!("({value})"),
            Expr::Unary(_, a) => format!("({} * -1)", self.spell(a, inputs)),
            Expr::Binary(op, a, b) => {
                format!("({} {} {})", self.spell(a, inputs), op.symbol(), self.spell(b, inputs))
            }
            _ => {
                let value = self.expr(expr);
                format!("d{}", inputs.dims.insert_full(identity(value), value).0)
            }
        }
    }
}

fn small_constant(expr: &Expr) -> Option<i64> {
    match expr {
        Expr::Int(value, Scalar::Index) if value.unsigned_abs() <= LARGEST_CONSTANT => Some(*value),
        _ => None,
    }
}
