// Retains and releases that move across switches, casts, joins and loops. An object that is freed
// early or twice changes the output, as does a uniqueness check that misses a retain.

final class Node {
    let name: String
    var next: Node?
    init(_ name: String) { self.name = name }
    deinit { print("deinit \(name)") }
}

enum Slot {
    case one(Node)
    case two(Node, Node)
    case number(Int)
    case empty
}

@inline(never) func first(_ slot: Slot) -> Node? {
    switch slot {
    case .one(let node): return node
    case .two(let node, _): return node
    default: return nil
    }
}

// The field is the only owner of what is returned, until it is cleared.
@inline(never) func detach(_ owner: Node, clears: Bool, spins: Int) -> Node? {
    let taken = owner.next
    var count = 0
    while count < spins { count &+= 1 }
    if clears { owner.next = nil }
    return taken
}

@inline(never) func pick(_ flag: Bool, _ a: Node, _ b: Node) -> String {
    let chosen = flag ? a : b
    return chosen.name
}

@inline(never) func cast(_ object: AnyObject) -> String {
    if let node = object as? Node { return node.name }
    return "other"
}

@inline(never) func isShared(_ node: inout Node, copies: Bool) -> Bool {
    let copy: Node? = copies ? node : nil
    let isUnique = isKnownUniquelyReferenced(&node)
    withExtendedLifetime(copy) {}
    return !isUnique
}

@inline(never) func switches() {
    let kept = Node("kept")
    for slot in [Slot.one(kept), .two(kept, kept), .number(1), .empty] {
        print(first(slot)?.name ?? "none")
    }
    withExtendedLifetime(kept) {}
}

@inline(never) func fields(_ owner: Node) {
    owner.next = Node("child")
    print(detach(owner, clears: false, spins: 3)?.name ?? "none")
    let child = detach(owner, clears: true, spins: 3)
    withExtendedLifetime(child) { print(child?.name ?? "none") }
}

@inline(never) func run() {
    switches()
    var owner = Node("owner")
    fields(owner)
    print(pick(true, owner, owner), pick(false, owner, owner), cast(owner))
    print(isShared(&owner, copies: true), isShared(&owner, copies: false))
    withExtendedLifetime(owner) {}
}

run()
