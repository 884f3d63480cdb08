// A variable that is never read still keeps its fields alive, and destroys them in their order.

final class Noisy {
    let name: String
    init(_ name: String) { self.name = name }
    deinit { print("deinit", name) }
}

struct Pair {
    var first: Noisy
    var second: Noisy

    init() {
        second = Noisy("second")
        first = Noisy("first")
    }

    init?(failing: Bool) {
        second = Noisy("second of a failure")
        first = Noisy("first of a failure")
        print("deciding")
        if failing { return nil }
    }
}

@inline(never) func neverRead() {
    var variable = Noisy("old")
    print("holding old")
    variable = Noisy("new")
    print("holding new")
}

@inline(never) func fieldsOutOfOrder() {
    var pair: (Noisy, Noisy)
    pair.1 = Noisy("right")
    pair.0 = Noisy("left")
    print("holding both")
}

@inline(never) func initializers() {
    print(Pair().first.name)
    print(Pair(failing: true) == nil)
}

neverRead()
fieldsOutOfOrder()
initializers()
