// destroy-hoisting.all-uses: a destroy must stop at a `yield` that lends its storage.

final class Tracked {
    let name: String
    init(_ name: String) { self.name = name }
    deinit { print("deinit", name) }
}

protocol Lending {
    associatedtype Value
    @_borrowed var value: Value { get }
}

// Its witness for `value` yields a stack slot that holds what the getter returned.
struct Lender<T>: Lending {
    let make: () -> T
    var value: T { make() }
}

@inline(never)
func nameOfValue<L: Lending>(_ lender: L) -> String { (lender.value as? Tracked)?.name ?? "something else" }

print(nameOfValue(Lender { Tracked("lent") }))
