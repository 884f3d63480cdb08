//! What passes count beside their candidates. Those here feed the headline metrics; a pass
//! declares any others itself.

/// A named count, reported for each pass that lists it.
#[derive(Debug, PartialEq, Eq)]
pub struct Counter {
    /// Users' scripts match on it, so it never changes.
    pub name: &'static str,
    pub help: &'static str,
}

pub static BOXES_PROMOTED: Counter =
    Counter { name: "boxes_promoted", help: "`alloc_box` instructions that became `alloc_stack`." };

pub static CLONES_MADE: Counter =
    Counter { name: "clones_made", help: "New functions, each counted for the first function that needs it." };

pub static ORIGINALS_ERASED: Counter =
    Counter { name: "originals_erased", help: "Functions erased because their clones have taken every use." };

pub static THUNKS_MADE: Counter = Counter {
    name: "thunks_made",
    help: "Functions whose body moved to a clone. What left with the body does not count as removed.",
};

pub static DESTROYS_MOVED: Counter = Counter {
    name: "destroys_moved",
    help: "Original destroys that now end their lifetime earlier, whether hoisted or folded into a take.",
};

pub static DESTROY_DISTANCE: Counter =
    Counter { name: "destroy_distance", help: "Instructions crossed by the destroys that moved." };

pub static TRIVIAL_DESTROYS_MOVED: Counter = Counter {
    name: "trivial_destroys_moved",
    help: "Moved destroys of trivial types, which `destroys_moved` leaves out.",
};

pub static RELEASES_MOVED: Counter =
    Counter { name: "releases_moved", help: "Original releases that now run earlier." };

pub static COPY_ADDRS_RESPELLED: Counter = Counter {
    name: "copy_addrs_respelled",
    help: "Copying `copy_addr` instructions rewritten without a counted copy, as a load and a store. They are not removed copies.",
};
