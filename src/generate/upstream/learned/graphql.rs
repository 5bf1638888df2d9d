//! A GraphQL request spells out the members of its answer.

use graphql_parser::query::{Definition, Document, OperationDefinition, Selection, SelectionSet};
use serde_json::Value;

use super::shape::{Evidence, Path, Shape};
use crate::case::upstream::UpstreamRequest;

/// Fragments may name each other in a circle.
const MOST_SELECTIONS: usize = 2000;
const DEEPEST: usize = 24;
/// The lists of Relay's connections. Any other shows when the server reads it.
const LISTS: [&str; 2] = ["nodes", "edges"];

type Query<'q> = Document<'q, &'q str>;

/// Nothing unless it is such a request.
pub fn shape_for(request: &UpstreamRequest) -> Option<Shape> {
    let body = request.body.parse::<Value>().unwrap_or_default();
    let parameters = request.target.split_once('?').unwrap_or_default().1;
    let mut parameters = url::form_urlencoded::parse(parameters.as_bytes());
    let in_url = parameters.find(|(name, _)| name == "query").map(|it| it.1);
    let text = body["query"].as_str().or(in_url.as_deref())?;
    let query: Query = graphql_parser::parse_query(text).ok()?;
    let top = query.definitions.iter().find_map(|one| match one {
        Definition::Operation(OperationDefinition::SelectionSet(set)) => Some(set),
        Definition::Operation(OperationDefinition::Query(it)) => Some(&it.selection_set),
        Definition::Operation(OperationDefinition::Mutation(it)) => Some(&it.selection_set),
        _ => None,
    })?;
    let mut shape = Shape::default();
    let mut waiting = vec![(top, vec![Some("data".to_owned())], 0)];
    let mut room = 0..MOST_SELECTIONS;
    while let Some((set, path, depth)) = waiting.pop() {
        for (selection, _) in set.items.iter().zip(&mut room).filter(|_| depth < DEEPEST) {
            let (inner, path) = inside(selection, &path, &query);
            shape.reach(&path, Evidence::Request);
            waiting.extend(inner.map(|set| (set, path, depth + 1)));
        }
    }
    Some(shape)
}

fn inside<'a, 'q>(
    selection: &'a Selection<'q, &'q str>,
    path: &Path,
    query: &'a Query<'q>,
) -> (Option<&'a SelectionSet<'q, &'q str>>, Path) {
    let mut path = path.clone();
    let set = match selection {
        Selection::Field(field) => {
            path.push(Some(field.alias.unwrap_or(field.name).into()));
            path.extend(LISTS.contains(&field.name).then_some(None));
            Some(&field.selection_set)
        }
        Selection::InlineFragment(fragment) => Some(&fragment.selection_set),
        Selection::FragmentSpread(spread) => query.definitions.iter().find_map(|one| match one {
            Definition::Fragment(it) if it.name == spread.fragment_name => Some(&it.selection_set),
            _ => None,
        }),
    };
    (set, path)
}
