//! What a random function may contain.

/// Switches for the generator. Start from a constant, as in `Features { steps: true, ..Features::PLAIN }`.
#[derive(Clone, Copy, Debug)]
pub struct Features {
    /// The deepest nest.
    pub max_depth: usize,
    /// The most nests in sequence.
    pub max_nests: usize,
    /// Statements beside loops, and several loops in one.
    pub imperfect: bool,
    /// Bounds that name the sizes `N` and `M`.
    pub symbolic: bool,
    /// Bounds that name outer iterators, with `min` and `max`.
    pub triangular: bool,
    /// Steps other than 1, negative ones among them.
    pub steps: bool,
    /// Affine tests, with `mod`, `||` and `else`.
    pub guards: bool,
    /// Subscripts with strides, reversals and several iterators.
    pub non_uniform: bool,
    /// Subscripts with `floordiv` and `mod`.
    pub divisions: bool,
    /// Sums, products of inputs and extremes that accumulate in one element.
    pub reductions: bool,
    /// Scalars, declared outside and inside loops, and one-cell arrays.
    pub scalars: bool,
    /// Arrays declared in loops.
    pub local_arrays: bool,
    /// Tests on data.
    pub data_tests: bool,
    /// `while` loops.
    pub whiles: bool,
    /// Subscripts that are read from an array.
    pub indirect: bool,
    /// `f32` and integers as well as `f64`.
    pub other_types: bool,
}

impl Features {
    /// One perfect rectangular nest over `f64` with constant bounds and uniform subscripts.
    pub const PLAIN: Self = Self {
        max_depth: 3,
        max_nests: 1,
        imperfect: false,
        symbolic: false,
        triangular: false,
        steps: false,
        guards: false,
        non_uniform: false,
        divisions: false,
        reductions: false,
        scalars: false,
        local_arrays: false,
        data_tests: false,
        whiles: false,
        indirect: false,
        other_types: false,
    };

    /// Everything that the affine model describes exactly.
    pub const AFFINE: Self =
        Self { data_tests: false, whiles: false, indirect: false, ..Self::ALL };

    /// Everything.
    pub const ALL: Self = Self {
        max_depth: 4,
        max_nests: 3,
        imperfect: true,
        symbolic: true,
        triangular: true,
        steps: true,
        guards: true,
        non_uniform: true,
        divisions: true,
        reductions: true,
        scalars: true,
        local_arrays: true,
        data_tests: true,
        whiles: true,
        indirect: true,
        other_types: true,
    };
}
