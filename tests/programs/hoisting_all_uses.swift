// destroy-hoisting.all-uses: a destroy must stop at a `yield` that lends its storage.

final class Tracked {
    let name: String
    init(_ name: String) { self.name = name }
    deinit { print("deinit", name) }
}

struct Lender<T> {
    let make: () -> T
    var value: T {
        _read {
            let made = make()
            yield made
        }
    }
}

@inline(never)
func nameOfValue<T>(_ lender: Lender<T>) -> String { (lender.value as? Tracked)?.name ?? "something else" }

print(nameOfValue(Lender { Tracked("lent") }))
