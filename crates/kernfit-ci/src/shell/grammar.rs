//! The part of bash's grammar that is read.

use itertools::{Either, Itertools};
use kernfit_report::Place;
use peg::{
    ParseLiteral,
    RuleResult::{Failed, Matched},
};

use super::{
    source::Source,
    syntax::{Form, Parameter, Piece, Redirect, Statement, Word},
};
use crate::{
    names::{is_among, mentions},
    text::Text,
};

/// What ends a word of a command.
const ENDS: &str = " \t\n;&|<>()";
const RESERVED: &str = "if then elif else fi for while until do done case esac function { } [[";
const UNREADABLE: &str = "a statement that kernfit cannot read as shell, and what follows it";

/// A whole script. From the first statement that cannot be read, the rest is not understood.
pub fn parse(text: &Text, start: Place) -> Statement {
    bash::script(text.shown(), &Source::new(text, start), 0).expect("the rule takes any text")
}

/// The words of a line that is not part of a script.
pub fn words(line: &Text) -> Option<Vec<Word>> {
    bash::plain_words(line.shown(), &Source::new(line, Place::default())).ok()
}

fn redirected(inner: Statement, redirects: Vec<Redirect>) -> Statement {
    match redirects.is_empty() {
        true => inner,
        false => Statement(inner.0.clone(), Form::Redirected(inner.into(), redirects)),
    }
}

fn variable(name: &str) -> Piece {
    let mut parameter = Box::<Parameter>::default();
    parameter.name += name;
    Piece::Parameter(parameter)
}

/// Whether arithmetic changes a variable.
fn assigns(sum: &str) -> bool {
    let without = |rest: String, comparison| rest.replace(comparison, "");
    let rest = "== != <= >=".split(' ').fold(sum.to_owned(), without);
    mentions(&rest, "= ++ --")
}

peg::parser! { grammar bash(source: &Source) for str {
    pub rule script(start: usize) -> Statement
        = go_to(start) own:group_of(<statement() / other(<[_]+>, UNREADABLE)>) { own }
    pub rule document(start: usize) -> Word = go_to(start) pieces:quoted("")* { Word(pieces) }
    pub rule plain_words() -> Vec<Word> = words(" \t\n", <![_]>)

    // Statements.
    rule group_of(item: rule<Statement>) -> Statement
        = at(<all:(lines() own:item() { own })* lines() { Form::Group(all) }>)
    rule block() -> Statement = group_of(<statement()>)
    rule block_to(close: &str) -> Statement = nested(<own:block() literal(close) { own }>)
    rule statement() -> Statement
        = own:at(<chain()>) _ (";" !";" / &([';' | '\n' | ')' | '&'] / reserved() / ![_])) { own }
        / other(<"&">, "a command in the background")
    rule chain() -> Form = first:pipeline() links:link()* {
        match links.is_empty() {
            true => first.1,
            false => Form::Chain([(true, first)].into_iter().chain(links).collect()),
        }
    }
    rule link() -> (bool, Statement)
        = _ sign:$("&&" / "||") lines() next:pipeline() { (sign == "&&", next) }
    rule pipeline() -> Statement
        = at(<key("!") inner:nested(<pipeline()>) { Form::Not(inner.into()) }>)
        / (key("time") key("-p")?)? own:at(<stages()>) { own }
    rule stages() -> Form = all:command() ++ (_ "|" "&"? lines())
        { <[_; 1]>::try_from(all).map_or_else(Form::Pipeline, |[only]| only.1) }
    rule command() -> Statement
        = _ own:at(<compound()>) redirects:redirect()* { redirected(own, redirects) }
        / _ !reserved() start:position!() parts:operand()+ {
            let (redirects, words) = parts.into_iter().partition_map(|part| part);
            redirected(Statement(source.place(start), Form::Command(words)), redirects)
        }
    rule compound() -> Form
        = key("if") own:nested(<conditional()>) { own }
        / key("for") _ name:$(name()?) items:items() _ ";"? lines() "do" body:block_to("done")
          { Form::For(name.into(), items, body.into()) }
        / test:loop_test() body:block_to("done") { Form::While([test, body].into()) }
        / key("case") _ subject:word() lines() "in" arms:nested(<arm()*>) lines() "esac"
          { Form::Case(subject, arms) }
        / name:function() lines() body:nested(<command()>) { Form::Function(name, body.into()) }
        / key("{") body:block_to("}") { body.1 }
        / key("[[") words:words(" \t\n;", <"]]">) { Form::Test(words) }
        / "((" _ left:number() _ sign:comparison() _ right:number() _ "))" { Form::Test(vec![left, Word::literal(sign.into()), right]) }
        / sum:arithmetic() { Form::Test(vec![Word(vec![(sum, true)])]) }
        / "(" body:block_to(")") { Form::Pipeline(vec![body]) }
    rule number() -> Word
        = digits:$(['0'..='9']+) { Word::literal(digits.into()) }
        / piece:(expansion() / name:name() { variable(name) }) { Word(vec![(piece, true)]) }
    rule comparison() -> &'static str
        = ">=" { "-ge" } / "<=" { "-le" } / "==" { "-eq" } / "!=" { "-ne" } / ">" { "-gt" } / "<" { "-lt" }
    rule conditional() -> Form
        = test:block() "then" then:block() rest:otherwise() { Form::If([test, then, rest].into()) }
    rule otherwise() -> Statement
        = key("elif") own:at(<nested(<conditional()>)>) { own }
        / key("else")? own:block() "fi" { own }
    rule items() -> Vec<Word>
        = key("in") items:(_ item:word() { item })* { items }
        / rounds:$(parentheses()) { vec![Word::literal(Text::unknown(rounds))] }
        / { vec![Word(vec![(variable("@"), true)])] }
    rule loop_test() -> Statement
        = key("while") test:block_to("do") { test }
        / at(<key("until") test:block_to("do") { Form::Not(test.into()) }>)
    rule arm() -> (Vec<Word>, Statement)
        = lines() !key("esac") "("? _ patterns:word() ++ (_ "|" _) _ ")" body:block() ";;"?
          { (patterns, body) }
    rule function() -> String
        = key("function") _ name:$(label()) _ ("(" _ ")")? { name.into() }
        / name:$(label()) _ "(" _ ")" { name.into() }
    rule operand() -> Either<Redirect, Word>
        = own:redirect() { Either::Left(own) }
        / _ own:word() { Either::Right(own) }
    rule redirect() -> Redirect
        = _ "<<" !"<" "-"? _ text:here_document() { ("<<<".into(), text) }
        / _ sign:$(['0'..='9']* !group() ("<<<" / "&"? (">>" / "<>" / ">|" / "<" / ">") "&"?))
          _ word:word() { (sign.into(), word) }
    rule here_document() -> Word = delimiter:$(word()) at:position!() {?
        let end = delimiter.replace(['\'', '"', '\\'], "");
        let body = source.take_document(at, &end).ok_or("its end")?;
        match end == delimiter {
            true => document(source.up_to(body.end), source, body.start).or(Err("its text")),
            false => Ok(Word::literal(source.text.slice(body))),
        }
    }

    // Words.
    rule word() -> Word = filled(ENDS)
    rule words(ends: &str, close: rule<()>) -> Vec<Word>
        = all:(lines() !close() own:filled(ends) { own })* lines() close() { all }
    rule filled(ends: &str) -> Word = own:word_to(ends) only_if(!own.0.is_empty()) { own }
    rule word_to(ends: &str) -> Word
        = parts:("\\\n"* own:part(ends) { own })* { Word(parts.into_iter().flatten().collect()) }
    rule part(ends: &str) -> Vec<(Piece, bool)>
        = "\"" pieces:quoted("\"")+ "\"" { pieces }
        / only_if(ends == ENDS) after_equals() "(" items:nested(<words(ENDS, <")">)>)
          { vec![(Piece::Array(items), true)] }
        / text:fixed() { vec![(Piece::Text(text), true)] }
        / piece:expansion() { vec![(piece, false)] }
        / text:text(<group() / end(ends) / end("'\"")>) { vec![(Piece::Text(text), false)] }
    rule fixed() -> Text
        = ("''" / "\"\"") { Text::default() }
        / "'" text:text(<"'">) "'" { text }
        / "\\" !"\n" text:slice(<one()>) { text }
        / own:$("$'" ("\\" [_] / [^ '\''])* "'" / &group() [_] parentheses()) { Text::unknown(own) }
    rule quoted(close: &str) -> (Piece, bool)
        = "\\\n" { (Piece::Text(Text::default()), true) }
        / "\\" text:slice(<end(close)>) { (Piece::Text(text), true) }
        / piece:expansion() { (piece, true) }
        / text:(text(<end(close)>) / slice(<"\\">)) { (Piece::Text(text), true) }
    rule expansion() -> Piece
        = "$" sum:arithmetic() { sum }
        / "$(" body:block_to(")") { Piece::Output(body) }
        / "`" start:position!() (!"`" one())* end:position!() "`"
          {? script(source.up_to(end), source, start).map(Piece::Output).or(Err("a script")) }
        / "${" own:nested(<own:parameter() "}" { own }>) { own }
        / "$" name:$(special() / ['0'..='9'] {} / name() {}) { variable(name) }
        / "$" !['(' | '{'] { Piece::Text("$".into()) }
    rule parameter() -> Piece
        = prefix:(sign:['#' | '!'] !"}" { sign })? name:$(special() / name() {})? index:index()?
          operator:$(operator() / [^ '}']*) operand:operand_of(operator)
          second:([':' | '/'] own:word_to("}") { own })? {
            let (name, operator) = (name.unwrap_or("").into(), operator.into());
            Piece::Parameter(Parameter { name, prefix, index, operator, operand, second }.into())
        }
    rule operator()
        = ":"? ['-' | '=' | '+' | '?'] / "##" / "%%" / "//" / ",," / "^^" / ['#' | '%' | '/' | ':']
    rule operand_of(operator: &str) -> Word
        = word_to(match operator { ":" => ":}", "/" | "//" => "/}", _ => "}" })
    rule index() -> Word = "[" own:word_to("]\n") "]" { own }
    // Arithmetic is not evaluated, so it is not understood where it changes a variable.
    rule arithmetic() -> Piece = start:position!() sum:$("(" parentheses() ")") {
        match assigns(sum) {
            true => Piece::Output(Statement(source.place(start), Form::Other(format!("`{sum}`")))),
            false => Piece::Text(Text::unknown(sum)),
        }
    }
    rule parentheses() = "(" nested(<(parentheses() / fixed() {} / !['(' | ')'] one())* ")">)
    // A process substitution or an extended pattern.
    rule group() -> () = ['<' | '>' | '@' | '!' | '+' | '*' | '?'] "("

    // Text.
    rule _ = ([' ' | '\t'] / "\\\n" / "\\" ![_])* ("#" [^ '\n']*)?
    rule lines() = _ ("\n" at:position!() go_to(source.after_documents(at)) _)*
    rule key(name: &str) = _ literal(name) ![c if !ENDS.contains(c)]
    rule reserved() = _ word:$([c if !ENDS.contains(c)]+) only_if(is_among(word, RESERVED))
    rule name() -> &'input str = $([c if c.is_ascii_alphanumeric() || c == '_']+)
    rule label() = (name() / ['-' | ':' | '.'])+
    rule special() = ['@' | '*' | '#' | '?' | '$' | '!' | '-']
    rule one() -> () = hole() / [_] {}
    rule end(ends: &str) -> () = [c if ends.contains(c) || "$`\\".contains(c)] {}
    rule text(stop: rule<()>) -> Text = slice(<(!stop() one())+>)
    rule slice<T>(inner: rule<T>) -> Text
        = start:position!() inner() end:position!() { source.text.slice(start..end) }
    rule hole() -> () = #{|_, at| source.text.hole_at(at).map_or(Failed, |end| Matched(end, ()))}
    rule after_equals() = at:position!() only_if(source.up_to(at).ends_with('='))
    rule literal(text: &str) = #{|input, at| input.parse_string_literal(at, text)}
    rule go_to(position: usize) = #{|input, _| Matched(position.min(input.len()), ())}
    rule only_if(holds: bool) = #{|_, at| if holds { Matched(at, ()) } else { Failed }}

    // Places and limits.
    rule at(form: rule<Form>) -> Statement
        = start:position!() own:form() { Statement(source.place(start), own) }
    rule other<T>(text: rule<T>, what: &str) -> Statement
        = at(<text() { Form::Other(what.into()) }>)
    rule nested<T>(inner: rule<T>) -> T
        = only_if(source.enter()) start:position!() own:inner()? end:position!()
          {? source.leave(own, end - start).ok_or("less nesting") }
} }
