// Each arm wraps its value in a tuple, an optional or an existential. Only from
// `coalesce = projections` on are those built in the phi's storage.

final class Token: CustomStringConvertible {
    let description: String
    init(_ name: String) { description = name }
    deinit { print("free", description) }
}

@inline(never) func perhaps<T>(_ isWanted: Bool, _ make: () -> T) -> T? {
    isWanted ? make() : nil
}

@inline(never) func erased<T, U>(_ isFirst: Bool, _ first: T, _ second: U) -> Any {
    isFirst ? first as Any : second as Any
}

@inline(never) func ordered<T>(_ isSwapped: Bool, _ a: T, _ b: T) -> (T, T)? {
    isSwapped ? .some((b, a)) : .some((a, b))
}

func run() {
    print(perhaps(true) { Token("a") } as Any)
    print(perhaps(false) { Token("b") } as Any)
    print(erased(true, Token("c"), 1))
    print(erased(false, Token("d"), (1, 2, 3, 4, 5)))
    print(ordered(true, "x", "y") as Any, ordered(false, 1, 2) as Any)
}

run()
