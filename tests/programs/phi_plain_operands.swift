// Each arm makes its value on the spot, so `coalesce = simple` removes the moves.

final class Token: CustomStringConvertible {
    let description: String
    init(_ name: String) { description = name }
    deinit { print("free", description) }
}

@inline(never) func either<T>(_ isFirst: Bool, _ first: () -> T, _ second: () -> T) -> T {
    isFirst ? first() : second()
}

@inline(never) func larger<T: Comparable>(_ a: T, _ b: T) -> T {
    a < b ? b : a
}

func run() {
    print(either(true, { Token("a") }, { Token("b") }))
    print(either(false, { Token("c") }, { Token("d") }))
    print(larger(3, 4), larger("pear", "fig"))
}

run()
