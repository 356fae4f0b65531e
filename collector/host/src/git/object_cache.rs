//! Decoded objects, kept while a repository is read, since its checkouts ask for the same commits and trees.

use std::sync::Arc;

use gix::ObjectId;
use gix::objs::Kind;
use gix::odb::pack::cache::Object;
use gix::odb::pack::cache::lru::StaticLinkedList;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

const MOST_BYTES: usize = 1 << 20;

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<Kept>>);

#[derive(Default)]
struct Kept {
    objects: FxHashMap<ObjectId, (Kind, Vec<u8>)>,
    bytes: usize,
}

/// Keeps recent objects as bases for deltas, which packed trees and similar files need again and again.
pub fn keep_delta_bases(repository: &mut gix::Repository) {
    repository.objects.set_pack_cache(|| Box::new(StaticLinkedList::<64>::new(MOST_BYTES)));
}

pub fn share_among_copies(repository: &mut gix::Repository) {
    let cache = Shared::default();
    keep_delta_bases(repository);
    repository.objects.set_object_cache(move || Box::new(cache.clone()));
}

impl Object for Shared {
    fn put(&mut self, id: ObjectId, kind: Kind, data: &[u8]) {
        let mut kept = self.0.lock();
        if kept.bytes > MOST_BYTES {
            *kept = Kept::default();
        }
        kept.bytes += data.len();
        kept.objects.insert(id, (kind, data.into()));
    }

    fn get(&mut self, id: &ObjectId, out: &mut Vec<u8>) -> Option<Kind> {
        let kept = self.0.lock();
        let (kind, data) = kept.objects.get(id)?;
        out.clone_from(data);
        Some(*kind)
    }
}
