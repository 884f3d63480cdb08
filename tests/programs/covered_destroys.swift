// A destroy may be folded into a copy only while that copy keeps the object alive.

final class Noisy {
    let name: String
    init(_ name: String) { self.name = name }
    deinit { print("deinit", name) }
}

struct Wrapper {
    var object: Noisy
}

final class Owner {
    var object: Noisy?
    func clear() { object = nil }
}

@inline(never) func look(_ object: Noisy) { print("look", object.name) }

extension Wrapper {
    // The field's copy outlives every barrier.
    __consuming func unwrapped() -> Noisy {
        let object = self.object
        look(object)
        return object
    }
}

// The property holds the copy only until it is cleared.
@inline(never) func storeThenClear(_ object: __owned Noisy, in owner: Owner) {
    owner.object = object
    owner.clear()
    print("cleared")
}

// The variable holds the copy only until it is overwritten.
@inline(never) func storeThenOverwrite(_ object: __owned Noisy) {
    do {
        var variable = object
        look(variable)
        variable = Noisy("replacement")
        look(variable)
    }
    print("left the scope")
}

look(Wrapper(object: Noisy("wrapped")).unwrapped())
storeThenClear(Noisy("stored"), in: Owner())
storeThenOverwrite(Noisy("overwritten"))
