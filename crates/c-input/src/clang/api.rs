//! Safe handles on the few parts of libclang that are needed.
//!
//! Every `unsafe` block calls libclang, loaded on this thread by [`Parsed::new`], with handles whose
//! lifetime ties them to a live translation unit.

use std::ffi::{CStr, CString, c_uint, c_void};
use std::ptr::null_mut;

use clang_sys::*;
use lxopt_ir::Span;

use crate::Error;
use crate::text::{MacroToken, Token};

/// A translation unit without errors.
pub(super) struct Parsed {
    index: CXIndex,
    unit: CXTranslationUnit,
    file: CXFile,
}

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a>(CXCursor, &'a Parsed);

#[derive(Clone, Copy)]
pub(super) struct ClangType<'a>(CXType, &'a Parsed);

/// The value of a constant expression.
pub(super) enum Constant {
    Int(i64),
    Float(f64),
}

fn string(text: CXString) -> String {
    unsafe {
        let pointer = clang_getCString(text);
        let copy = if pointer.is_null() {
            String::new()
        } else {
            CStr::from_ptr(pointer).to_string_lossy().into()
        };
        clang_disposeString(text);
        copy
    }
}

/// The file and the offset where a location is expanded.
fn expansion(location: CXSourceLocation) -> (CXFile, usize) {
    let (mut file, mut offset) = (null_mut(), 0);
    unsafe { clang_getExpansionLocation(location, &mut file, null_mut(), null_mut(), &mut offset) };
    (file, offset as usize)
}

fn load() -> Result<(), Error> {
    if !is_loaded() {
        clang_sys::load().map_err(|_| Error::NoLibrary)?;
    }
    if clang_getCursorUnaryOperatorKind::is_loaded() { Ok(()) } else { Err(Error::NoLibrary) }
}

impl Parsed {
    pub(super) fn new(source: &str, path: &str, flags: &[String]) -> Result<Self, Error> {
        load()?;
        let c_string = |text: &str| CString::new(text).map_err(|_| Error::Flags);
        let name = c_string(path)?;
        let flags = ["-xc", "-w"].into_iter().chain(flags.iter().map(String::as_str));
        let flags = flags.map(c_string).collect::<Result<Vec<_>, _>>()?;
        let pointers: Vec<_> = flags.iter().map(|flag| flag.as_ptr()).collect();
        let mut contents = CXUnsavedFile {
            Filename: name.as_ptr(),
            Contents: source.as_ptr().cast(),
            Length: source.len() as _,
        };
        let mut parsed =
            Self { index: unsafe { clang_createIndex(0, 0) }, unit: null_mut(), file: null_mut() };
        let options = CXTranslationUnit_DetailedPreprocessingRecord;
        let (flags, count) = (pointers.as_ptr(), pointers.len() as _);
        let status = unsafe {
            clang_parseTranslationUnit2(
                parsed.index,
                name.as_ptr(),
                flags,
                count,
                &mut contents,
                1,
                options,
                &mut parsed.unit,
            )
        };
        if status != CXError_Success {
            return Err(Error::Flags);
        }
        parsed.file = unsafe { clang_getFile(parsed.unit, name.as_ptr()) };
        let errors = parsed.errors();
        if errors.is_empty() { Ok(parsed) } else { Err(Error::DoesNotCompile(errors)) }
    }

    fn errors(&self) -> Vec<crate::ClangMessage> {
        let mut messages = Vec::new();
        for position in 0..unsafe { clang_getNumDiagnostics(self.unit) } {
            unsafe {
                let diagnostic = clang_getDiagnostic(self.unit, position);
                if clang_getDiagnosticSeverity(diagnostic) >= CXDiagnostic_Error {
                    let notes = clang_getChildDiagnostics(diagnostic);
                    let notes = (0..clang_getNumDiagnosticsInSet(notes))
                        .map(|note| clang_getDiagnosticInSet(notes, note));
                    messages.extend(std::iter::once(diagnostic).chain(notes).map(|part| {
                        crate::ClangMessage {
                            text: string(clang_formatDiagnostic(
                                part,
                                clang_defaultDiagnosticDisplayOptions(),
                            )),
                            offset: self.offset(clang_getDiagnosticLocation(part)),
                        }
                    }));
                }
                clang_disposeDiagnostic(diagnostic);
            }
        }
        messages
    }

    pub(super) fn root(&self) -> Cursor<'_> {
        Cursor(unsafe { clang_getTranslationUnitCursor(self.unit) }, self)
    }

    /// Where a location is expanded, if that is in the main file.
    fn offset(&self, location: CXSourceLocation) -> Option<usize> {
        let (file, offset) = expansion(location);
        (unsafe { clang_File_isEqual(file, self.file) } != 0).then_some(offset)
    }

    fn location(&self, offset: usize) -> CXSourceLocation {
        unsafe { clang_getLocationForOffset(self.unit, self.file, offset as c_uint) }
    }

    /// What `__LINE__` is at an offset.
    pub(super) fn presumed_line(&self, offset: usize) -> usize {
        let mut line = 0;
        unsafe {
            clang_getPresumedLocation(self.location(offset), null_mut(), &mut line, null_mut())
        };
        line as usize
    }

    fn map_tokens<T>(
        &self,
        range: CXSourceRange,
        mut read: impl FnMut(CXToken, Span) -> T,
    ) -> Vec<T> {
        let (mut tokens, mut count) = (null_mut(), 0);
        unsafe {
            clang_tokenize(self.unit, range, &mut tokens, &mut count);
            let all = (0..count as usize).map(|position| *tokens.add(position));
            let all =
                all.filter(|token| clang_getTokenKind(*token) != CXToken_Comment).map(|token| {
                    let extent = clang_getTokenExtent(self.unit, token);
                    let [start, end] = [clang_getRangeStart(extent), clang_getRangeEnd(extent)]
                        .map(|end| expansion(end).1);
                    read(token, Span { start, end })
                });
            let all = all.collect();
            clang_disposeTokens(self.unit, tokens, count);
            all
        }
    }

    /// The tokens of the main file, those of directives and skipped text among them.
    pub(super) fn tokens(&self, length: usize) -> Vec<Token> {
        let whole = unsafe { clang_getRange(self.location(0), self.location(length)) };
        self.map_tokens(whole, |token, span| Token {
            span,
            is_name: unsafe { clang_getTokenKind(token) } == CXToken_Identifier,
        })
    }
}

impl Drop for Parsed {
    fn drop(&mut self) {
        unsafe {
            clang_disposeTranslationUnit(self.unit);
            clang_disposeIndex(self.index);
        }
    }
}

impl PartialEq for Cursor<'_> {
    fn eq(&self, other: &Self) -> bool {
        unsafe { clang_equalCursors(self.0, other.0) != 0 }
    }
}

impl Eq for Cursor<'_> {}

impl std::hash::Hash for Cursor<'_> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u32(unsafe { clang_hashCursor(self.0) });
    }
}

impl<'a> Cursor<'a> {
    fn related(self, other: CXCursor) -> Option<Self> {
        (unsafe { clang_Cursor_isNull(other) } == 0).then_some(Self(other, self.1))
    }

    pub(super) fn kind(self) -> CXCursorKind {
        self.0.kind
    }

    pub(super) fn children(self) -> Vec<Self> {
        extern "C" fn collect(
            child: CXCursor,
            _: CXCursor,
            list: CXClientData,
        ) -> CXChildVisitResult {
            // The list is the one passed below, which outlives the visit.
            unsafe { (*list.cast::<Vec<CXCursor>>()).push(child) };
            CXChildVisit_Continue
        }
        let mut list: Vec<CXCursor> = Vec::new();
        unsafe { clang_visitChildren(self.0, collect, (&raw mut list).cast::<c_void>()) };
        list.into_iter().map(|child| Self(child, self.1)).collect()
    }

    pub(super) fn spelling(self) -> String {
        string(unsafe { clang_getCursorSpelling(self.0) })
    }

    /// Its tokens, in whichever file.
    pub(super) fn tokens(self) -> Vec<MacroToken> {
        let mut reached = None;
        self.1.map_tokens(unsafe { clang_getCursorExtent(self.0) }, |token, span| MacroToken {
            text: string(unsafe { clang_getTokenSpelling(self.1.unit, token) })
                .trim_start_matches(['\\', '\r', '\n'])
                .into(),
            follows_space: reached.replace(span.end).is_some_and(|end| end < span.start),
        })
    }

    /// Its text in the main file. An end within a macro's argument is given as the start of the expansion.
    pub(super) fn span(self) -> Option<Span> {
        let extent = unsafe { clang_getCursorExtent(self.0) };
        let [start, end] = unsafe { [clang_getRangeStart(extent), clang_getRangeEnd(extent)] };
        Some(Span { start: self.1.offset(start)?, end: self.1.offset(end)? })
    }

    /// Where its name is written in the main file, also within a macro's arguments.
    pub(super) fn name_offset(self) -> Option<usize> {
        let (mut file, mut offset) = (null_mut(), 0);
        unsafe {
            clang_getFileLocation(
                clang_getCursorLocation(self.0),
                &mut file,
                null_mut(),
                null_mut(),
                &mut offset,
            );
            (clang_File_isEqual(file, self.1.file) != 0).then_some(offset as usize)
        }
    }

    pub(super) fn is_in_system_header(self) -> bool {
        unsafe { clang_Location_isInSystemHeader(clang_getCursorLocation(self.0)) != 0 }
    }

    pub(super) fn is_preprocessing(self) -> bool {
        unsafe { clang_isPreprocessing(self.kind()) != 0 }
    }

    pub(super) fn is_expression(self) -> bool {
        unsafe { clang_isExpression(self.kind()) != 0 }
    }

    pub(super) fn is_attribute(self) -> bool {
        unsafe { clang_isAttribute(self.kind()) != 0 }
    }

    pub(super) fn is_function_like_macro(self) -> bool {
        unsafe { clang_Cursor_isMacroFunctionLike(self.0) != 0 }
    }

    pub(super) fn is_inline(self) -> bool {
        unsafe { clang_Cursor_isFunctionInlined(self.0) != 0 }
    }

    pub(super) fn is_bit_field(self) -> bool {
        unsafe { clang_Cursor_isBitField(self.0) != 0 }
    }

    /// A member's distance in bytes from the start of its struct.
    pub(super) fn field_offset(self) -> i64 {
        unsafe { clang_Cursor_getOffsetOfField(self.0) / 8 }
    }

    pub(super) fn has_external_linkage(self) -> bool {
        unsafe { clang_getCursorLinkage(self.0) == CXLinkage_External }
    }

    pub(super) fn has_static_storage(self) -> bool {
        unsafe { clang_Cursor_hasVarDeclGlobalStorage(self.0) == 1 }
    }

    pub(super) fn is_register(self) -> bool {
        unsafe { clang_Cursor_getStorageClass(self.0) == CX_SC_Register }
    }

    pub(super) fn referenced(self) -> Option<Self> {
        self.related(unsafe { clang_getCursorReferenced(self.0) })
    }

    pub(super) fn definition(self) -> Option<Self> {
        self.related(unsafe { clang_getCursorDefinition(self.0) })
    }

    pub(super) fn canonical(self) -> Self {
        Self(unsafe { clang_getCanonicalCursor(self.0) }, self.1)
    }

    pub(super) fn parent(self) -> Option<Self> {
        self.related(unsafe { clang_getCursorSemanticParent(self.0) })
    }

    pub(super) fn initializer(self) -> Option<Self> {
        self.related(unsafe { clang_Cursor_getVarDeclInitializer(self.0) })
    }

    pub(super) fn parameters(self) -> Vec<Self> {
        let count = unsafe { clang_Cursor_getNumArguments(self.0) }.max(0) as c_uint;
        (0..count)
            .filter_map(|position| {
                self.related(unsafe { clang_Cursor_getArgument(self.0, position) })
            })
            .collect()
    }

    pub(super) fn ty(self) -> ClangType<'a> {
        ClangType(unsafe { clang_getCursorType(self.0) }, self.1)
    }

    pub(super) fn result_type(self) -> ClangType<'a> {
        ClangType(unsafe { clang_getCursorResultType(self.0) }, self.1)
    }

    pub(super) fn unary_operator(self) -> CXUnaryOperatorKind {
        unsafe { clang_getCursorUnaryOperatorKind(self.0) }
    }

    pub(super) fn binary_operator(self) -> String {
        string(unsafe {
            clang_getBinaryOperatorKindSpelling(clang_getCursorBinaryOperatorKind(self.0))
        })
    }

    pub(super) fn evaluate(self) -> Option<Constant> {
        unsafe {
            let result = clang_Cursor_Evaluate(self.0);
            if result.is_null() {
                return None;
            }
            let constant = match clang_EvalResult_getKind(result) {
                CXEval_Int => Some(Constant::Int(clang_EvalResult_getAsLongLong(result))),
                CXEval_Float => Some(Constant::Float(clang_EvalResult_getAsDouble(result))),
                _ => None,
            };
            clang_EvalResult_dispose(result);
            constant
        }
    }
}

impl<'a> ClangType<'a> {
    fn related(self, other: CXType) -> Self {
        Self(other, self.1)
    }

    pub(super) fn kind(self) -> CXTypeKind {
        self.0.kind
    }

    pub(super) fn spelling(self) -> String {
        string(unsafe { clang_getTypeSpelling(self.0) })
    }

    pub(super) fn canonical(self) -> Self {
        self.related(unsafe { clang_getCanonicalType(self.0) })
    }

    pub(super) fn pointee(self) -> Self {
        self.related(unsafe { clang_getPointeeType(self.0) })
    }

    pub(super) fn element(self) -> Self {
        self.related(unsafe { clang_getArrayElementType(self.0) })
    }

    /// The integer type of an enumeration.
    pub(super) fn underlying(self) -> Self {
        self.related(unsafe { clang_getEnumDeclIntegerType(clang_getTypeDeclaration(self.0)) })
    }

    pub(super) fn declaration(self) -> Cursor<'a> {
        Cursor(unsafe { clang_getTypeDeclaration(self.0) }, self.1)
    }

    pub(super) fn length(self) -> i64 {
        unsafe { clang_getArraySize(self.0) }
    }

    /// Its size, if that is a constant.
    pub(super) fn bytes(self) -> Option<i64> {
        Some(unsafe { clang_Type_getSizeOf(self.0) }).filter(|&bytes| bytes > 0)
    }

    pub(super) fn has_fixed_parameters(self) -> bool {
        unsafe { clang_isFunctionTypeVariadic(self.0) == 0 }
    }

    pub(super) fn is_const(self) -> bool {
        unsafe { clang_isConstQualifiedType(self.0) != 0 }
    }

    pub(super) fn is_volatile(self) -> bool {
        unsafe { clang_isVolatileQualifiedType(self.0) != 0 }
    }

    pub(super) fn is_restrict(self) -> bool {
        unsafe { clang_isRestrictQualifiedType(self.0) != 0 }
    }
}
