//! All that a run has learned of the server's APIs. Its jobs share it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use serde_json::Value;

use super::endpoint::Endpoint;
use super::shape::{Evidence, Shape};
use super::uses::Uses;
use super::{document, graphql};
use crate::case::upstream::UpstreamCall;
use crate::generate::upstream::Description;

const MOST_ENDPOINTS: usize = 2000;

type FindInstalled = dyn Fn() -> Description + Send + Sync;

#[derive(Clone, Default)]
pub struct LearnedApi {
    /// By the `to` of their answers.
    endpoints: Arc<Mutex<BTreeMap<String, Endpoint>>>,
    pub uses: Arc<Uses>,
    /// It is looked for when the server first calls an API.
    installed: Option<(Arc<FindInstalled>, Arc<OnceLock<Description>>)>,
}

impl LearnedApi {
    pub fn with_installed(find: impl Fn() -> Description + Send + Sync + 'static) -> Self {
        Self {
            installed: Some((Arc::new(find), Arc::default())),
            ..Self::default()
        }
    }

    fn all(&self) -> MutexGuard<'_, BTreeMap<String, Endpoint>> {
        (self.endpoints.lock()).unwrap_or_else(PoisonError::into_inner)
    }

    pub fn get(&self, to: &str) -> Option<Endpoint> {
        self.all().get(to).cloned()
    }

    pub fn knows(&self, to: &str) -> bool {
        self.all().contains_key(to)
    }

    /// Keeps an answer that a tool has worked with. The members that other tools need stay.
    pub fn keep(&self, mut endpoint: Endpoint) {
        let mut all = self.all();
        if let Some(mut old) = all.remove(&endpoint.to) {
            old.shape.absorb(endpoint.shape);
            endpoint.shape = old.shape;
        }
        if all.len() < MOST_ENDPOINTS {
            all.insert(endpoint.to.clone(), endpoint);
        }
    }

    /// What to answer a request of an endpoint that nothing has been learned of.
    pub fn first_guess(&self, to: &str, call: &UpstreamCall) -> Endpoint {
        let described = call.request.as_ref().zip(self.installed.as_ref());
        let described = described.and_then(|(request, (find, found))| {
            let description = found.get_or_init(|| find());
            description
                .find(&request.method, request.path())?
                .0
                .success_schema()
        });
        let described = described.map(|it| Shape::of_schema(&it, Evidence::InstalledDescription));
        let asked = || graphql::shape_for(call.request.as_ref()?);
        let shape = described.or_else(asked).unwrap_or_default();
        Endpoint {
            to: to.into(),
            origin: call.origin(),
            shape,
            ..Endpoint::default()
        }
    }

    /// The body of the endpoint whose path has the most in common with this one's.
    pub fn sibling_of(&self, endpoint: &Endpoint) -> Option<Shape> {
        let common = |other: &Endpoint| {
            let pairs = other.path().split('/').zip(endpoint.path().split('/'));
            pairs.take_while(|(one, other)| one == other).count()
        };
        let all = self.all();
        let others = all.values().filter(|other| {
            (other.origin == endpoint.origin && other.to != endpoint.to)
                && other.shape.kind.is_some()
                && common(other) + 1 >= endpoint.path().split('/').count()
        });
        let nearest = others.max_by_key(|other| (common(other), other.path() == endpoint.path()));
        let mut shape = nearest?.shape.clone();
        shape.change_all(&|part| part.source = Evidence::Sibling);
        Some(shape)
    }

    /// Nothing if nothing has been learned.
    pub fn to_document(&self) -> Option<Value> {
        let all = self.all();
        (!all.is_empty()).then(|| document::of(all.values()))
    }

    pub fn take_in(&self, document: &Value) -> Result<(), String> {
        document::endpoints(document)?.for_each(|endpoint| self.keep(endpoint));
        Ok(())
    }
}
