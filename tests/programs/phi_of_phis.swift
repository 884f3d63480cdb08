// Nested conditionals pass one phi to another, which only `coalesce = phi-webs` does without a move.

final class Token: CustomStringConvertible {
    let description: String
    init(_ name: String) { description = name }
    deinit { print("free", description) }
}

@inline(never) func nth<T>(_ index: Int, _ a: T, _ b: T, _ c: T, _ d: T) -> T {
    index == 0 ? a : index == 1 ? b : index == 2 ? c : d
}

@inline(never) func median<T: Comparable>(_ a: T, _ b: T, _ c: T) -> T {
    a < b ? (b < c ? b : (a < c ? c : a)) : (a < c ? a : (b < c ? c : b))
}

@inline(never) func made<T>(_ index: Int, _ make: (String) -> T) -> T {
    index < 2 ? (index == 0 ? make("zero") : make("one")) : (index == 2 ? make("two") : make("many"))
}

func run() {
    for index in 0..<4 {
        print(nth(index, "a", "b", "c", "d"), made(index) { Token($0) })
    }
    print(median(1, 2, 3), median(3, 1, 2), median(2, 3, 1), median("c", "b", "a"))
}

run()
