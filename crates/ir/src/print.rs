//! Prints modules, functions and statements.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;

use crate::{
    Assign, Attr, AttrValue, Attrs, BinaryOp, Dim, Directive, Expr, Format, Function, If, Layout,
    Module, Range, Shape, Stmt, StmtKind, VarId,
};

impl Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for declared in &self.externs {
            writeln!(
                f,
                "extern @{}({}) -> {};",
                declared.name,
                declared.params.iter().join(", "),
                declared.result
            )?;
        }
        for (position, function) in self.functions.iter().enumerate() {
            let gap = if position > 0 || !self.externs.is_empty() { "\n" } else { "" };
            write!(f, "{gap}{function}")?;
        }
        Ok(())
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write_attr_line(f, &self.attrs, "")?;
        let params = self
            .params
            .iter()
            .map(|param| self.show_typed(param.var, param.shape.as_ref()))
            .join(", ");
        write!(f, "func @{}({params}) ", self.name)?;
        self.write_block(f, &self.body, "")?;
        writeln!(f)
    }
}

impl Display for Format {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local => write!(f, "*"),
            Self::Block => write!(f, "block"),
            Self::Cyclic(1) => write!(f, "cyclic"),
            Self::Cyclic(size) => write!(f, "cyclic({size})"),
        }
    }
}

impl Assign {
    /// The operator and right operand, if it is to be printed as `x += y`.
    pub fn compound_parts(&self) -> Option<(BinaryOp, &Expr)> {
        let Expr::Binary(
            op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Div),
            left,
            right,
        ) = &self.value
        else {
            return None;
        };
        let updates_target = match &**left {
            Expr::Load(access) => *access == self.target,
            Expr::Var(var) => *var == self.target.var,
            _ => false,
        };
        (self.compound && updates_target).then_some((*op, right))
    }
}

impl Function {
    /// The text of a statement without its attributes, its label or the blocks inside it.
    pub fn show_header(&self, stmt: &Stmt) -> String {
        match &stmt.kind {
            StmtKind::Assign(assign) => match assign.compound_parts() {
                Some((op, right)) => format!(
                    "{} {}= {}",
                    self.show_place(&assign.target),
                    op.symbol(),
                    self.show(right)
                ),
                None => {
                    format!("{} = {}", self.show_place(&assign.target), self.show(&assign.value))
                }
            },
            StmtKind::Decl(decl) => {
                let init = decl
                    .init
                    .as_ref()
                    .map_or(String::new(), |init| format!(" = {}", self.show(init)));
                format!("var {}{init}", self.show_typed(decl.var, decl.shape.as_ref()))
            }
            StmtKind::For(counted) => {
                let step = if counted.step == Expr::index(1) {
                    String::new()
                } else {
                    format!(" step {}", self.show(&counted.step))
                };
                format!(
                    "for {} in {}{step}",
                    self.name_of(counted.var),
                    self.show_range(&counted.range)
                )
            }
            StmtKind::If(branch) => format!("if {}", self.show(&branch.test)),
            StmtKind::While(repeated) => format!("while {}", self.show(&repeated.test)),
            StmtKind::Block(_) => String::new(),
            StmtKind::Prefetch(line) => format!("prefetch {}", self.show(line)),
            StmtKind::Assume(test) => format!("assume {}", self.show(test)),
            StmtKind::Directive(directive) => self.show_directive(directive),
            StmtKind::Message(message) => {
                let buffer = message.buffer().map(|buffer| self.show_place(buffer));
                let rest = message.operands.iter().skip(1).map(|operand| self.show(operand));
                format!("{}({})", message.op.name(), buffer.into_iter().chain(rest).join(", "))
            }
            StmtKind::Post(flag, value) => {
                format!("post {} = {}", self.show_place(flag), self.show(value))
            }
            StmtKind::Wait(flag, value) => {
                format!("wait {} >= {}", self.show_place(flag), self.show(value))
            }
        }
    }

    fn write_block(&self, f: &mut Formatter<'_>, block: &[Stmt], indent: &str) -> fmt::Result {
        writeln!(f, "{{")?;
        let inner = format!("{indent}  ");
        for stmt in block {
            self.write_attr_line(f, &stmt.attrs, &inner)?;
            write!(f, "{inner}")?;
            stmt.label.iter().try_for_each(|label| write!(f, "{label}: "))?;
            self.write_stmt(f, stmt, &inner)?;
            writeln!(f)?;
        }
        write!(f, "{indent}}}")
    }

    fn write_stmt(&self, f: &mut Formatter<'_>, stmt: &Stmt, indent: &str) -> fmt::Result {
        let header = self.show_header(stmt);
        let Some(body) = stmt.kind.blocks().into_iter().next() else {
            return write!(f, "{header};");
        };
        write!(f, "{header}{}", if header.is_empty() { "" } else { " " })?;
        self.write_block(f, body, indent)?;
        let StmtKind::If(If { otherwise, .. }) = &stmt.kind else { return Ok(()) };
        match otherwise.as_slice() {
            [] => Ok(()),
            [next @ Stmt { kind: StmtKind::If(_), label: None, attrs, .. }] if attrs.is_empty() => {
                write!(f, " else ")?;
                self.write_stmt(f, next, indent)
            }
            _ => {
                write!(f, " else ")?;
                self.write_block(f, otherwise, indent)
            }
        }
    }

    fn write_attr_line(&self, f: &mut Formatter<'_>, attrs: &Attrs, indent: &str) -> fmt::Result {
        if attrs.is_empty() {
            return Ok(());
        }
        writeln!(f, "{indent}{}", attrs.iter().map(|attr| self.show_attr(attr)).join(" "))
    }

    fn show_attr(&self, Attr { name, value }: &Attr) -> String {
        match value {
            AttrValue::Flag => format!("#[{name}]"),
            AttrValue::Expr(expr) => format!("#[{name} = {}]", self.show_alone(expr)),
            AttrValue::Text(text) => format!("#[{name} = \"{text}\"]"),
            AttrValue::Tuple(entries) => {
                let mut entries = entries.iter().map(|entry| {
                    entry
                        .attrs
                        .iter()
                        .map(|attr| self.show_attr(attr))
                        .chain([self.show_alone(&entry.expr)])
                        .join(" ")
                });
                format!("#[{name} = ({})]", entries.join(", "))
            }
        }
    }

    fn show_range(&self, range: &Range) -> String {
        format!(
            "{}..{}{}",
            self.show(&range.start),
            if range.inclusive { "=" } else { "" },
            self.show(&range.end)
        )
    }

    fn show_typed(&self, var: VarId, shape: Option<&Shape>) -> String {
        format!(
            "{}: {}{}",
            self.name_of(var),
            self.vars[var].ty,
            shape.map_or(String::new(), |shape| self.show_shape(shape))
        )
    }

    fn show_shape(&self, shape: &Shape) -> String {
        let mut dims = shape.dims.iter().map(|dim| match dim {
            Dim::Unbounded => "*".into(),
            Dim::Range(range) if range.start == Expr::index(0) && !range.inclusive => {
                self.show(&range.end)
            }
            Dim::Range(range) => self.show_range(range),
        });
        let layout = match &shape.layout {
            Layout::Dense => String::new(),
            Layout::Strided(strides) => format!(" strides({})", self.show_list(strides)),
            Layout::Rows => " rows".into(),
        };
        format!("[{}]{layout}", dims.join(", "))
    }

    fn show_list(&self, exprs: &[Expr]) -> String {
        exprs.iter().map(|expr| self.show(expr)).join(", ")
    }

    fn show_directive(&self, directive: &Directive) -> String {
        match directive {
            Directive::Template(var, shape) => {
                format!("template {}{}", self.name_of(*var), self.show_shape(shape))
            }
            Directive::Processors(name, extents) => {
                format!("processors {name}[{}]", self.show_list(extents))
            }
            Directive::Align(align) => format!(
                "align {}[{}] with {}[{}]",
                self.name_of(align.array),
                align
                    .dummies
                    .iter()
                    .map(|dummy| dummy.map_or("*", |dummy| self.name_of(dummy)))
                    .join(", "),
                self.name_of(align.target),
                align
                    .cell
                    .iter()
                    .map(|cell| cell.as_ref().map_or("*".into(), |cell| self.show(cell)))
                    .join(", "),
            ),
            Directive::Distribute(distribute) => {
                format!(
                    "distribute {}[{}]",
                    self.name_of(distribute.target),
                    distribute.formats.iter().join(", ")
                )
            }
        }
    }
}
