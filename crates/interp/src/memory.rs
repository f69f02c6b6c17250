//! The operations that touch arrays.

use lxopt_ir::{Layout, Role, Shape, Var, VarId};
use smallvec::SmallVec;

use crate::arguments::{axes_of, element_name};
use crate::code::{Place, Reg};
use crate::interpreter::{Step, Stop, stop};
use crate::machine::{Machine, Word};
use crate::races::{Conflict, Location};
use crate::{Array, FaultKind, Touch};

type Subscripts = SmallVec<[i64; 4]>;

pub(crate) struct Storage {
    pub array: Array,
    /// For each cell of a local, whether its value is undefined. Empty for an argument.
    undefined: Vec<bool>,
    /// Whether it is an optional local for which there was no memory.
    is_missing: bool,
}

impl Storage {
    pub fn empty(var: &Var) -> Self {
        Self { array: Array::empty(var.ty.scalar), undefined: Vec::new(), is_missing: false }
    }
}

impl Machine<'_> {
    /// Gives how many cells the array has.
    pub fn allocate(
        &mut self,
        var: VarId,
        shape: &Shape,
        bounds: &[Reg],
        is_uninit: bool,
    ) -> Step<usize> {
        let bounds: Subscripts = bounds
            .iter()
            .map(|&reg| Ok(self.regs[reg].defined("an extent")? as i64))
            .collect::<Step<_>>()?;
        let mut bounds = bounds.into_iter();
        let local = &self.code.function.vars[var];
        let array = axes_of(shape, |_| bounds.next(), |_| (0, 0))
            .and_then(|axes| Array::zeroed(local.ty.scalar, axes, &Layout::Dense));
        let Some(array) = array else {
            if self.stmt().attrs.has(lxopt_ir::attr::OPTIONAL) {
                self.arrays[var] = Storage { is_missing: true, ..Storage::empty(local) };
                return Ok(0);
            }
            return stop(FaultKind::Limit, format!("'{}' is too large to allocate", local.name));
        };
        let cells = array.cells;
        self.arrays[var] = Storage { array, undefined: vec![is_uninit; cells], is_missing: false };
        Ok(cells)
    }

    #[inline(always)]
    pub fn load(&mut self, dst: Reg, place: &Place) -> Step {
        for lane in 0..place.lanes {
            self.regs[dst + lane] = match self.reach(place, lane, false)? {
                None => Word::of(0),
                Some(cell) => {
                    let storage = &self.arrays[place.var];
                    Word {
                        bits: storage.array.get(cell),
                        is_undefined: storage.undefined.get(cell) == Some(&true),
                    }
                }
            };
        }
        Ok(())
    }

    #[inline(always)]
    pub fn store(&mut self, place: &Place, source: Reg) -> Step {
        for lane in 0..place.lanes {
            let Some(cell) = self.reach(place, lane, true)? else { continue };
            let (word, storage) = (self.regs[source + lane], &mut self.arrays[place.var]);
            match storage.undefined.get_mut(cell) {
                Some(is_undefined) => *is_undefined = word.is_undefined,
                None => _ = word.defined("an argument array")?,
            }
            storage.array.set(cell, word.bits);
        }
        Ok(())
    }

    pub fn address(&mut self, dst: Reg, place: &Place) -> Step {
        let subscripts = self.subscripts(place, 0)?;
        let array = &self.arrays[place.var].array;
        let cell =
            array.axes.iter().zip(subscripts).fold(array.first, |cell, (axis, subscript)| {
                cell.wrapping_add(subscript.wrapping_sub(axis.low).wrapping_mul(axis.stride))
            });
        let offset = cell.wrapping_mul(array.scalar().bytes() as i64);
        let start =
            if self.arrays[place.var].is_missing { 0 } else { array.bytes().as_ptr().addr() };
        self.regs[dst] = Word::of((start as u64).wrapping_add_signed(offset));
        Ok(())
    }

    pub fn post(&mut self, flag: &Place, value: Reg) -> Step {
        let (cell, value) = (self.cell(flag, 0)?, self.regs[value].defined("a flag")? as i64);
        let old = self.arrays[flag.var].array.get(cell) as i64;
        let name = element_name(self.code.function.name_of(flag.var), &self.subscripts(flag, 0)?);
        if value < old && self.races.in_pipeline() {
            let message =
                format!("this post lowers {name} from {old} to {value}, so a wait could miss it");
            return stop(FaultKind::Threads, message);
        }
        let span = self.stmt().span;
        self.races
            .post((flag.var, cell), old, value, span)
            .or_else(|race| self.race(&name, true, race))?;
        let storage = &mut self.arrays[flag.var];
        storage.undefined.get_mut(cell).into_iter().for_each(|is_undefined| *is_undefined = false);
        storage.array.set(cell, value as u64);
        Ok(())
    }

    pub fn wait(&mut self, flag: &Place, value: Reg) -> Step {
        let (cell, value) = (self.cell(flag, 0)?, self.regs[value].defined("a flag")? as i64);
        let storage = &self.arrays[flag.var];
        let word = Word {
            bits: storage.array.get(cell),
            is_undefined: storage.undefined.get(cell) == Some(&true),
        };
        let held = word.defined("a flag")? as i64;
        let name = element_name(self.code.function.name_of(flag.var), &self.subscripts(flag, 0)?);
        if held < value {
            let message = format!("no earlier iteration posts {name} >= {value}; it holds {held}");
            return stop(FaultKind::Threads, message);
        }
        let span = self.stmt().span;
        self.races.wait((flag.var, cell), value, span).or_else(|race| self.race(&name, false, race))
    }

    /// The cell that a lane accesses, unless its mask is off.
    #[inline(always)]
    fn reach(&mut self, place: &Place, lane: usize, is_write: bool) -> Step<Option<usize>> {
        if let Some(mask) = place.mask
            && self.regs[mask + lane].defined("a mask")? == 0
        {
            return Ok(None);
        }
        let cell = self.cell(place, lane)?;
        if place.is_watched {
            self.watch(place.var, &self.subscripts(place, lane)?, cell, is_write)?;
        }
        Ok(Some(cell))
    }

    #[inline(always)]
    fn cell(&self, place: &Place, lane: usize) -> Step<usize> {
        let array = &self.arrays[place.var].array;
        let (mut cell, mut lane) = (array.first, lane as u64);
        let mut may_carry = place.crosses_rows;
        for (axis, &reg) in array.axes.iter().zip(&place.subscripts).rev() {
            let subscript = self.regs[reg].defined("a subscript")?;
            let mut position = subscript.wrapping_add(lane).wrapping_sub(axis.low as u64);
            let mut carry = 0;
            if std::mem::take(&mut may_carry) && subscript < axis.len as u64 {
                (carry, position) = (position / axis.len as u64, position % axis.len as u64);
            }
            if position >= axis.len as u64 {
                return self.out_of_bounds(place, lane as usize);
            }
            cell += position as i64 * axis.stride;
            lane = carry;
        }
        Ok(cell as usize)
    }

    fn subscripts(&self, place: &Place, lane: usize) -> Step<Subscripts> {
        let value = |&reg: &Reg| Ok(self.regs[reg].defined("a subscript")? as i64);
        let mut subscripts: Subscripts = place.subscripts.iter().map(value).collect::<Step<_>>()?;
        subscripts.last_mut().into_iter().for_each(|last| *last = last.wrapping_add(lane as i64));
        Ok(subscripts)
    }

    #[cold]
    fn out_of_bounds<T>(&self, place: &Place, lane: usize) -> Step<T> {
        let var = &self.code.function.vars[place.var];
        let name = element_name(&var.name, &self.subscripts(place, lane)?);
        let axes = self.arrays[place.var].array.axes.iter();
        let ranges: Vec<_> =
            axes.map(|axis| format!("{}..{}", axis.low, axis.low + axis.len)).collect();
        let owner = if var.role == Role::Local { "local" } else { "array" };
        stop(
            FaultKind::Bounds,
            format!("{name} is out of bounds: the {owner} has [{}]", ranges.join(", ")),
        )
    }

    /// Shows an access to the observer and to the race detector.
    pub fn watch(&mut self, var: VarId, subscripts: &[i64], cell: usize, is_write: bool) -> Step {
        if let Some(touches) = &mut self.touches {
            touches.push(Touch { var, subscripts: subscripts.into(), is_write });
        }
        let location: Location = (var, cell);
        self.races.access(location, is_write, self.stmt().span).or_else(|race| {
            let name = self.code.function.name_of(var);
            let is_array = self.code.function.is_array(var);
            self.race(
                &if is_array { element_name(name, subscripts) } else { format!("'{name}'") },
                is_write,
                race,
            )
        })
    }

    #[cold]
    fn race(&self, name: &str, is_write: bool, earlier: Conflict) -> Step {
        let verb = |is_write| if is_write { "written" } else { "read" };
        let iteration =
            format!("{} = {}", self.code.function.name_of(earlier.iterator), earlier.iteration);
        let (kind, unordered) = match earlier.in_pipeline {
            true => ("pipeline", ", and no post and wait order the two"),
            false => ("parallel", ""),
        };
        let (now, then) = (verb(is_write), verb(earlier.is_write));
        let message = format!(
            "race in a {kind} loop: {name} is {now} here and {then} at {iteration}{unordered}"
        );
        let note = Some((earlier.span, format!("{then} here at {iteration}")));
        Err(Box::new(Stop { kind: FaultKind::Threads, message, note }))
    }
}
