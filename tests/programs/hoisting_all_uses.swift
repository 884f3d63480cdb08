// destroy-hoisting.all-uses: a destroy must stop at a cast that reads its storage.

final class Tracked {
    let name: String
    init(_ name: String) { self.name = name }
    deinit { print("deinit", name) }
}

@inline(never)
func describe<T>(_ make: () -> T) -> String {
    switch make() {
    case let tracked as Tracked: return tracked.name
    default: return "something else"
    }
}

print(describe { Tracked("cast") })
print(describe { 1 })
