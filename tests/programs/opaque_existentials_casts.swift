// Existentials, casts and enums whose payloads are address-only.

protocol Shape {
    var area: Int { get }
    func scaled(by factor: Int) -> Self
}

final class Token {
    let name: String
    init(_ name: String) { self.name = name }
    deinit { print("free", name) }
}

struct Square: Shape {
    var side: Int
    var area: Int { side * side }
    func scaled(by factor: Int) -> Square { Square(side: side * factor) }
}

// Too large for an existential's inline buffer.
struct Crate: Shape {
    var width, height, depth, weight: Int
    var token: Token
    var area: Int { width * height }
    func scaled(by factor: Int) -> Crate {
        Crate(width: width * factor, height: height * factor, depth: depth, weight: weight, token: token)
    }
}

enum Slot<T> {
    case empty
    case count(Int)
    case one(T)
    case named(String, T)
}

struct Refused: Error { var code: Int }

@inline(never) func doubled(_ shape: any Shape) -> any Shape { shape.scaled(by: 2) }

@inline(never) func cast<T, U>(_ value: T, to _: U.Type) -> U? { value as? U }

@inline(never) func forced<T>(_ value: Any) -> T { value as! T }

@inline(never) func describe<T>(_ slot: Slot<T>) -> String {
    switch slot {
    case .empty: return "empty"
    case .count(let count): return "count \(count)"
    case .one(let value): return "one \(value)"
    case .named(let name, let value): return "\(name) \(value)"
    }
}

@inline(never) func crate(_ isRefused: Bool) throws -> Crate {
    if isRefused { throw Refused(code: 7) }
    return Crate(width: 2, height: 3, depth: 4, weight: 5, token: Token("crate"))
}

@inline(never) func erase<T: Shape>(_ make: () throws -> T) rethrows -> any Shape { try make() }

func run() {
    print(doubled(Square(side: 2)).area)
    for isRefused in [false, true] {
        do {
            print(doubled(try erase { try crate(isRefused) }).area)
        } catch let refused as Refused {
            print("refused", refused.code)
        } catch {
            print("other")
        }
    }
    print(cast(3, to: Int.self) as Any, cast(3, to: String.self) as Any, cast(Square(side: 3), to: (any Shape).self)!.area)
    print(forced("text") as String, forced(4) as Int)
    print(describe(Slot<Int>.empty), describe(Slot<Int>.count(2)), describe(.one(1.5)), describe(.named("n", [1])))
}

run()
