//! Restricts every selector of a query to a scope.

use promql_parser::{
    label::Matcher,
    parser::{self, Expr, VectorSelector, token::T_EQL_REGEX},
};

use super::syntax::{children, format_one_of, name_of, parse, selectors_of};
use crate::{
    domain::{Failure, Scope},
    packs::metrics::{OwnerKind, find_metric_family},
};

/// Returns the query with the scope applied as [`Scope::admits`] defines it. If the scope filters
/// nothing, the text is neither parsed nor changed.
pub fn scoped(promql: &str, scope: &Scope) -> Result<String, Failure> {
    if scope.list_filters().is_empty() {
        return Ok(promql.to_owned());
    }
    let mut expr = parse(promql)?;
    apply_scope(&mut expr, scope)?;
    Ok(expr.to_string())
}

pub(super) fn apply_scope(expr: &mut Expr, scope: &Scope) -> Result<(), Failure> {
    let mut namespace_filter = NamespaceFilter::default();
    for (label, values) in scope.list_filters() {
        let pattern = format_one_of(values);
        let matcher = create_matcher(&label, format!("{pattern}|"))?;
        if Scope::is_namespace_label(&label) {
            namespace_filter.own.push(matcher);
            namespace_filter.exported = Some(create_matcher(Scope::EXPORTED_NAMESPACE, pattern)?);
        } else {
            add_matchers(expr, &[matcher]);
        }
    }
    namespace_filter.apply(expr)
}

fn create_matcher(label: &str, pattern: String) -> Result<Matcher, Failure> {
    Matcher::new_matcher(T_EQL_REGEX, label.to_owned(), pattern).map_err(Failure::bad_query)
}

fn add_matchers(expr: &mut Expr, new: &[Matcher]) {
    for matchers in selectors_of(expr).into_iter().map(|selector| &mut selector.matchers) {
        if matchers.or_matchers.is_empty() {
            matchers.matchers.extend_from_slice(new);
        }
        matchers.or_matchers.iter_mut().for_each(|group| group.extend_from_slice(new));
    }
}

/// Returns the selector of `expr`, if `expr` is one or a function that reads one directly.
fn find_direct_selector(expr: &Expr) -> Option<&VectorSelector> {
    match expr {
        Expr::VectorSelector(selector) => Some(selector),
        Expr::Call(call) => call.args.args.iter().find_map(|argument| match &**argument {
            Expr::MatrixSelector(matrix) => Some(&matrix.vs),
            Expr::VectorSelector(selector) if call.func.name == "timestamp" => Some(selector),
            _ => None,
        }),
        _ => None,
    }
}

#[derive(Default)]
struct NamespaceFilter {
    own: Vec<Matcher>,
    exported: Option<Matcher>,
}

impl NamespaceFilter {
    /// One selector cannot express a disjunction across labels, so each becomes a union.
    fn apply(&self, expr: &mut Expr) -> Result<(), Failure> {
        let Some(exported) = &self.exported else { return Ok(()) };
        let Some(selector) = find_direct_selector(expr) else {
            if let Expr::MatrixSelector(_) = expr {
                add_matchers(expr, &self.own);
            }
            return children(expr).into_iter().try_for_each(|child| self.apply(child));
        };
        let family = name_of(selector).and_then(find_metric_family);
        if family.is_some_and(|family| family.shared) {
            return Ok(());
        }
        let mut alternatives = vec![self.own.clone(), vec![exported.clone()]];
        if family.is_some_and(|family| family.owner.kind == OwnerKind::Object) {
            let pattern = format!(".*({}).*", Scope::SHARED_WORKLOADS.join("|"));
            alternatives.push(vec![create_matcher("pod", pattern)?]);
        }
        let is_absence = matches!(expr, Expr::Call(call) if call.func.name == "absent_over_time");
        let terms = alternatives.iter().map(|matchers| {
            let mut term = expr.clone();
            add_matchers(&mut term, matchers);
            term.to_string()
        });
        let union = Vec::from_iter(terms).join(if is_absence { " and " } else { " or " });
        *expr = parser::parse(&format!("({union})")).map_err(Failure::bad_query)?;
        Ok(())
    }
}
