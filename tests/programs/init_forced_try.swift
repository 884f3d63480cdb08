// A failed `try!` in an initializer traps, and Swift still emits cleanups of a `self` that it has given up.

final class Part {
    let name: String
    init(_ name: String) { self.name = name }
    deinit { print("deinit", name) }
}

struct Failure: Error {}

func checked(_ number: Int) throws -> Int {
    if number < 0 { throw Failure() }
    return number
}

class Base {
    let number: Int
    init(_ number: Int) { self.number = number }
    convenience init(twice number: Int) { self.init(2 * (try! checked(number))) }
}

final class Derived<Payload>: Base {
    var part = Part("of a subclass")
    let payload: Payload
    init(_ payload: Payload, _ number: Int) {
        self.payload = payload
        super.init(number > 1 ? try! checked(number) : try! checked(number + 10))
    }
}

struct Pair<Payload> {
    var part: Part
    var payload: Payload
    var number: Int
    init(_ payload: Payload, number: Int) {
        part = Part("of a struct")
        self.payload = payload
        self.number = try! checked(number)
    }
    init(_ payload: Payload) { self.init(payload, number: try! checked(7)) }
}

func main() {
    print(Base(twice: 4).number)
    for number in 1...2 {
        let derived = Derived("text", number)
        withExtendedLifetime(derived) { print(derived.number, derived.payload) }
    }
    let pair = Pair([1, 2])
    withExtendedLifetime(pair) { print(pair.number, pair.payload) }
}

main()
