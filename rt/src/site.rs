//! Sites: the instructions that make accesses, numbered so that a cell can name one for ever.
//!
//! When two sites touch different bytes of a word in one epoch they share a cell, which then names
//! a *blend*: "these bytes by this site, the rest as before". The fields of a struct need few
//! blends. Code that fills buffers byte by byte would need endless ones, so each site has a budget,
//! past which the cell is marked as mixed and only the history can tell its bytes apart.

use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize, Ordering::Relaxed};

use racewatch_abi::shadow::{ADDRESS_BITS, SITE_BITS};
use racewatch_events::AccessKind;

use crate::hint::rare;
use crate::zeroed::Zeroed;

const INDEX_BITS: u32 = SITE_BITS - 1;
const ENTRIES: usize = 1 << INDEX_BITS;
const MIXED: u32 = 1 << INDEX_BITS;
const PROBES: usize = 64;

const BLENDS_PER_SITE: u8 = u8::MAX;
const BLENDS: usize = ENTRIES / 4;
/// Blends are tried in this many entries first, so that a few of them touch few pages.
const BLEND_WINDOW: usize = 1 << 16;

const MEMO_BITS: u32 = 14;

const SITE_TAG: u64 = 1 << 62;
const BLEND_TAG: u64 = 1 << 63;
const KINDS: [AccessKind; 10] = {
    use AccessKind::*;
    [
        Read,
        Write,
        AtomicRead,
        AtomicWrite,
        Allocate,
        Free,
        VptrRead,
        VptrWrite,
        ExternalRead,
        ExternalWrite,
    ]
};

/// An index into the table of sites and blends, and the `MIXED` bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SiteId(pub(crate) u32);

impl SiteId {
    /// Stands for every site that came after the table filled up.
    const UNKNOWN: Self = Self(1);

    pub(crate) fn is_mixed(self) -> bool {
        self.0 & MIXED != 0
    }

    fn index(self) -> usize {
        self.0 as usize % ENTRIES
    }
}

/// An instruction, with the kind and size of its access. It is its own key in the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Site(u64);

impl Site {
    const MAX_SIZE: usize = 64;
    const CALL: u64 = 1 << 61;
    const ASIDE: u64 = 1 << 60;
    const PC: u64 = (1 << ADDRESS_BITS) - 1;

    #[inline(always)]
    pub(crate) fn new(pc: usize, kind: AccessKind, size: usize) -> Self {
        // The blocks of one site have many sizes, and their headers tell them.
        let is_block = matches!(kind, AccessKind::Allocate | AccessKind::Free);
        let size = if size > Self::MAX_SIZE || is_block {
            0
        } else {
            size
        };
        let details = (kind as u64) << 8 | size as u64;
        // The mask lets the compiler see what the other bits are.
        Self(SITE_TAG | details << ADDRESS_BITS | pc as u64 & Self::PC)
    }

    /// [`new`](Self::new) for a return address that the machine has given.
    #[inline(always)]
    pub(crate) fn of_call(pc: usize, kind: AccessKind, size: usize) -> Self {
        Self(Self::new(0, kind, size).0 | pc as u64)
    }

    #[inline(always)]
    pub(crate) fn pc(self) -> usize {
        (self.0 & Self::PC) as usize
    }

    /// The same access, put down to the call at `pc`.
    #[inline(always)]
    pub(crate) fn in_call(self, pc: usize) -> Self {
        Self(self.0 & !Self::PC | Self::CALL | pc as u64)
    }

    /// The same access, recorded aside. A site has its plain key only if it need not be, which
    /// spares the quick way the question.
    pub(crate) fn aside(self) -> Self {
        Self(self.0 | Self::ASIDE)
    }

    /// Neighbours in the code are neighbours in the table, and share its pages. A call stands for
    /// accesses of many kinds and sizes, which spread out.
    #[inline(always)]
    fn home(self) -> usize {
        let spread = match self.0 & (Self::CALL | Self::ASIDE) {
            0 => 0,
            _ => {
                rare();
                hash(self.0) >> 18
            }
        };
        (self.neighbourhood() + spread) % ENTRIES
    }

    #[inline(always)]
    fn neighbourhood(self) -> usize {
        self.0 as usize >> 3
    }

    #[inline(always)]
    pub(crate) fn kind(self) -> AccessKind {
        let kind = KINDS.get((self.0 >> (ADDRESS_BITS + 8) & 0xf) as usize);
        kind.copied().unwrap_or(AccessKind::Read)
    }

    /// None for a range of more than `MAX_SIZE` bytes, and for a block.
    #[inline(always)]
    pub(crate) fn size(self) -> Option<usize> {
        Some(usize::from((self.0 >> ADDRESS_BITS) as u8)).filter(|&size| size != 0)
    }

    fn from_key(key: u64) -> Option<Self> {
        (key & SITE_TAG != 0).then_some(Self(key))
    }
}

#[derive(Clone, Copy)]
struct Blend {
    site: SiteId,
    bytes: u8,
    rest: SiteId,
}

impl Blend {
    fn key(self) -> u64 {
        let ids = u64::from(self.rest.0) << INDEX_BITS | u64::from(self.site.0);
        BLEND_TAG | ids << 8 | u64::from(self.bytes)
    }

    fn from_key(key: u64) -> Option<Self> {
        let id = |bits: u64| SiteId((bits % ENTRIES as u64) as u32);
        (key & BLEND_TAG != 0).then(|| Self {
            site: id(key >> 8),
            bytes: key as u8,
            rest: id(key >> (8 + INDEX_BITS)),
        })
    }
}

/// A lock-free table that only grows. A key's place in it is its id.
pub(crate) struct Sites {
    keys: Zeroed<[AtomicU64; ENTRIES]>,
    blends_of_site: Zeroed<[AtomicU8; ENTRIES]>,
    /// The latest answers of [`blend`](Self::blend), each with the rest of its question above it.
    memos: Zeroed<[AtomicU64; 1 << MEMO_BITS]>,
    blends: AtomicUsize,
    overflowed: AtomicBool,
}

/// Gives the id of a site that is in the first place where it may be, as most are.
#[derive(Clone, Copy)]
pub(crate) struct Homes<'a>(&'a [AtomicU64; ENTRIES]);

impl Homes<'_> {
    /// For a site that is neither aside nor put down to a call.
    #[inline(always)]
    pub(crate) fn of_plain(self, site: Site) -> Option<SiteId> {
        self.at(site.neighbourhood() % ENTRIES, site)
    }

    /// For any site. It tries the second place too.
    #[inline(always)]
    pub(crate) fn of_any(self, site: Site) -> Option<SiteId> {
        let home = site.home();
        (self.at(home, site)).or_else(|| {
            rare();
            // A new site would else touch a page far away.
            (self.0[home].load(Relaxed) != 0).then_some(())?;
            self.at((home + step(site.0)) % ENTRIES, site)
        })
    }

    /// `id` is that of a site, and of no blend.
    #[inline(always)]
    pub(crate) fn site(self, id: SiteId) -> Site {
        Site(self.0[id.index()].load(Relaxed))
    }

    #[inline(always)]
    fn at(self, home: usize, site: Site) -> Option<SiteId> {
        (self.0[home].load(Relaxed) == site.0).then_some(SiteId(home as u32))
    }
}

fn hash(key: u64) -> usize {
    (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize
}

/// From one place of a key to the next.
#[inline(always)]
fn step(key: u64) -> usize {
    hash(key) | 1
}

impl Sites {
    pub(crate) fn new() -> Self {
        let sites = Self {
            keys: Zeroed::new(),
            blends_of_site: Zeroed::new(),
            memos: Zeroed::new(),
            blends: AtomicUsize::new(0),
            overflowed: AtomicBool::new(false),
        };
        // Neither a site nor a blend, nor free. No site at all is the sign of an echo.
        for id in 0..=SiteId::UNKNOWN.index() {
            sites.keys[id].store(1, Relaxed);
        }
        sites
    }

    /// Whether some site found no room.
    pub(crate) fn overflowed(&self) -> bool {
        self.overflowed.load(Relaxed)
    }

    #[inline(always)]
    pub(crate) fn intern(&self, site: Site) -> SiteId {
        (self.homes().at(site.home(), site))
            .unwrap_or_else(|| self.intern_elsewhere(site.0, site.home()))
    }

    /// The id of a site that has one.
    pub(crate) fn find(&self, site: Site) -> Option<SiteId> {
        self.probe(site.0, site.home(), || false)
    }

    #[inline(always)]
    pub(crate) fn homes(&self) -> Homes<'_> {
        Homes(&self.keys)
    }

    #[inline(never)]
    fn intern_elsewhere(&self, key: u64, first: usize) -> SiteId {
        self.probe(key, first, || true).unwrap_or_else(|| {
            self.overflowed.store(true, Relaxed);
            SiteId::UNKNOWN
        })
    }

    #[inline(always)]
    fn probe(&self, key: u64, first: usize, may_add: impl Fn() -> bool) -> Option<SiteId> {
        let step = step(key);
        for index in (0..PROBES).map(|probe| (first + probe * step) % ENTRIES) {
            let mut found = self.keys[index].load(Relaxed);
            if found == 0 {
                if !may_add() {
                    return None;
                }
                let exchange = self.keys[index].compare_exchange(0, key, Relaxed, Relaxed);
                found = exchange.err().unwrap_or(key);
            }
            if found == key {
                return Some(SiteId(index as u32));
            }
        }
        None
    }

    /// The id that says: `bytes` by `site`, the other bytes as `rest` says.
    #[inline(always)]
    pub(crate) fn blend(&self, rest: SiteId, site: SiteId, bytes: u8) -> SiteId {
        match self.recent_blend(rest, site, bytes) {
            Some(id) => id,
            None => self.blend_anew(rest, site, bytes),
        }
    }

    #[cold]
    #[inline(never)]
    fn blend_anew(&self, rest: SiteId, site: SiteId, bytes: u8) -> SiteId {
        let (id, (memo, label)) = (
            self.find_blend(rest, site, bytes),
            self.memo(rest, site, bytes),
        );
        memo.store(label | u64::from(id.0), Relaxed);
        id
    }

    /// [`blend`](Self::blend), if that takes no search.
    #[inline(always)]
    pub(crate) fn recent_blend(&self, rest: SiteId, site: SiteId, bytes: u8) -> Option<SiteId> {
        if rest == site || rest.is_mixed() {
            return Some(rest);
        }
        let (memo, label) = self.memo(rest, site, bytes);
        let id = memo.load(Relaxed) ^ label;
        (id >> SITE_BITS == 0).then_some(SiteId(id as u32))
    }

    /// Where the id of a blend may be, and the bits above it that show that it is.
    #[inline(always)]
    fn memo(&self, rest: SiteId, site: SiteId, bytes: u8) -> (&AtomicU64, u64) {
        // Multiplying by an odd number loses none of the key's 48 bits.
        let mixed = (Blend { site, bytes, rest }.key() << 16).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let memo = &self.memos[(mixed >> (64 - MEMO_BITS)) as usize];
        (memo, mixed << MEMO_BITS | 1 << SITE_BITS)
    }

    fn find_blend(&self, rest: SiteId, site: SiteId, bytes: u8) -> SiteId {
        let mut blend = Blend { site, bytes, rest };
        if let Some(last) = Blend::from_key(self.key(blend.rest)).filter(|last| last.site == site) {
            blend.bytes |= last.bytes;
            blend.rest = last.rest;
        }
        let may_add = || {
            let used = &self.blends_of_site[site.index()];
            let spend = |used| (used < BLENDS_PER_SITE).then(|| used + 1);
            used.fetch_update(Relaxed, Relaxed, spend).is_ok()
                && self.blends.fetch_add(1, Relaxed) < BLENDS
        };
        // Those of one site share a few cache lines.
        let first = hash(site.0.into()) + hash(blend.key()) % 32;
        self.probe(blend.key(), first % BLEND_WINDOW, may_add)
            .unwrap_or(SiteId(site.0 | MIXED))
    }

    /// The site that touched one `byte` of a word, out of what the word's cell names.
    pub(crate) fn of_byte(&self, mut id: SiteId, byte: u32) -> SiteId {
        while let Some(blend) = Blend::from_key(self.key(id)) {
            id = match blend.bytes >> byte & 1 {
                0 => blend.rest,
                _ => blend.site,
            };
        }
        id
    }

    pub(crate) fn get(&self, id: SiteId) -> Option<Site> {
        Site::from_key(self.key(id))
    }

    fn key(&self, id: SiteId) -> u64 {
        self.keys[id.index()].load(Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colliding_sites_keep_their_identity() {
        let sites = Sites::new();
        for kind in KINDS {
            for pc in [0, 1, 8 * ENTRIES, (1 << ADDRESS_BITS) - 1] {
                let site = Site::new(pc, kind, 64);
                let id = sites.intern(site);
                assert_eq!((sites.get(id), sites.intern(site)), (Some(site), id));
            }
        }
        assert!(!sites.overflowed());
    }

    #[test]
    fn a_full_table_says_so() {
        let sites = Sites::new();
        let mut ids = (0..=ENTRIES).map(|n| sites.intern(Site::new(n * 4, AccessKind::Read, 1)));
        assert!(ids.any(|id| sites.get(id).is_none()));
        assert!(sites.overflowed());
    }

    #[test]
    fn blends_that_share_a_memo_keep_their_identity() {
        let sites = Sites::new();
        let site = |number: usize| sites.intern(Site::new(8 * number, AccessKind::Write, 1));
        for number in (0..2).flat_map(|_| 0..2 << MEMO_BITS) {
            let (rest, new, byte) = (site(number / 8 + 1), site(number / 16 + 9000), number % 8);
            let blend = sites.blend(rest, new, 1 << byte);
            assert_eq!(sites.of_byte(blend, byte as u32), new);
            assert_eq!(sites.of_byte(blend, (byte as u32 + 1) % 8), rest);
        }
    }

    #[test]
    fn a_site_past_its_budget_is_mixed() {
        let sites = Sites::new();
        let site = |pc| sites.intern(Site::new(pc, AccessKind::Write, 1));
        for other in 1..=usize::from(BLENDS_PER_SITE) {
            let blend = sites.blend(site(other * 8), site(4), 0b10);
            assert_eq!(sites.of_byte(blend, 0), site(other * 8));
            assert_eq!(sites.of_byte(blend, 1), site(4));
        }
        assert!(sites.blend(site(9000), site(4), 0b10).is_mixed());
        assert!(!sites.blend(site(8), site(4), 0b10).is_mixed());
    }
}
