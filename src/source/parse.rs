//! Parses JavaScript or TypeScript, and shows each node to a function.

use std::thread;

use oxc_allocator::Allocator;
use oxc_ast::AstKind;
use oxc_ast_visit::Visit;
use oxc_parser::{ParseOptions, Parser};
use oxc_span::SourceType;

use super::disk::is_typescript;

/// The most stack that a bracket, or any other token, takes in a build with no optimisation.
const STACK_PER_BRACKET: u64 = 8 << 10;
const STACK_PER_TOKEN: u64 = 2 << 10;
const SMALLEST_STACK: u64 = 1 << 20;
/// Node itself gives up far sooner.
const DEEPEST_BRACKETS: usize = 20_000;

/// Gets each node before its children, with its ancestors from the outermost on.
pub type Visitor<'v> = dyn for<'a> FnMut(AstKind<'a>, &[AstKind<'a>]) + Send + 'v;

/// False if the text does not parse. The name of its file says whether it may have types.
pub fn walk(file: &str, text: &str, visitor: &mut Visitor) -> bool {
    let run = || {
        let kind = match is_typescript(file) {
            true => SourceType::ts().with_jsx(file.ends_with('x')),
            false => SourceType::jsx(),
        };
        let options = ParseOptions {
            allow_return_outside_function: true,
            ..ParseOptions::default()
        };
        for kind in [kind.with_unambiguous(true), kind.with_module(true)] {
            let memory = Allocator::default();
            let parsed = Parser::new(&memory, text, kind)
                .with_options(options)
                .parse();
            if !parsed.panicked {
                let ancestors = Vec::new();
                Walker { visitor, ancestors }.visit_program(&parsed.program);
                return true;
            }
        }
        false
    };
    thread::scope(|scope| {
        let thread = thread::Builder::new().stack_size(stack_for(text)?);
        thread.spawn_scoped(scope, run).ok()?.join().ok()
    })
    .unwrap_or(false)
}

/// The parser recurses with no limit, so it gets enough for each token to nest in the one before.
/// Only the part that it uses takes memory.
fn stack_for(text: &str) -> Option<usize> {
    let (mut size, mut depth, mut follows_word) = (SMALLEST_STACK, 0_usize, false);
    for byte in text.bytes() {
        let is_word = matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_');
        match byte {
            b'(' | b'[' | b'{' => (size, depth) = (size + STACK_PER_BRACKET, depth + 1),
            b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            b'<' => size += STACK_PER_BRACKET,
            b' ' | b'\t' | b'\r' | b'\n' | b',' | b';' | b'"' | b'\'' if !follows_word => {}
            _ if is_word => {}
            _ => size += STACK_PER_TOKEN,
        }
        if depth > DEEPEST_BRACKETS {
            return None;
        }
        follows_word = is_word;
    }
    size.try_into().ok()
}

struct Walker<'w, 'v, 'a> {
    visitor: &'w mut Visitor<'v>,
    ancestors: Vec<AstKind<'a>>,
}

impl<'a> Visit<'a> for Walker<'_, '_, 'a> {
    fn enter_node(&mut self, node: AstKind<'a>) {
        (self.visitor)(node, &self.ancestors);
        self.ancestors.push(node);
    }

    fn leave_node(&mut self, _: AstKind<'a>) {
        self.ancestors.pop();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_nesting_overflows_the_stack() {
        let levels = "( [ {a: `${ f( !! - a= x=> a?b: a+ a** a. <a> if(a) do\t new\t await\t l: (a,\"]\", class{a= (function(){ a?.";
        for level in levels.split(' ') {
            for (file, start) in [("a.js", ""), ("a.ts", ""), ("a.ts", "let a:")] {
                let text = format!("{start}{}a", level.repeat(5000));
                if !(level.starts_with(['(', '<']) && file == "a.ts") {
                    walk(file, &text, &mut |_, _| {});
                }
            }
        }
        assert!(!walk("a.js", &"[".repeat(1 << 20), &mut |_, _| {}));
    }
}
