// Indirect arguments and results of calls, coroutines and closures, loadable or not.

final class Token: CustomStringConvertible {
    let description: String
    init(_ name: String) { description = name }
    deinit { print("free", description) }
}

// Not final, so that passing `value` inout goes through a coroutine.
class Cell<T> {
    var value: T
    init(_ value: T) { self.value = value }
}

struct Observer {
    weak var token: Token?
    var number: Int
}

@inline(never) func identity<T>(_ value: T) -> T { value }

@inline(never) func spread<T, U>(_ first: T, _ second: U) -> (U, Int, T, Token) { (second, 1, first, Token("spread")) }

@inline(never) func exchange<T>(_ a: inout T, _ b: inout T) {
    let old = a
    a = b
    b = old
}

@inline(never) func replace<T>(_ place: inout T, with value: T) { place = value }

@inline(never) func constant<T>(_ value: T) -> () -> T { { value } }

@inline(never) func observe(_ token: Token) -> Observer { Observer(token: token, number: 3) }

func run() {
    print(identity(Token("a")), identity(2), identity((1, "b")), identity(Int.self))
    print(identity({ (x: Int) in x + 1 })(1))
    do {
        let (second, one, first, token) = spread("first", 2.5)
        print(second, one, first, token)
    }
    var (left, right) = ("left", "right")
    exchange(&left, &right)
    print(left, right)
    do {
        let cell = Cell(Token("old"))
        replace(&cell.value, with: Token("new"))
        print(cell.value)
    }
    print(constant(Token("kept"))())
    var observer: Observer
    do {
        let token = Token("seen")
        observer = identity(observe(token))
        print(observer.token as Any, observer.number)
        _fixLifetime(token)
    }
    observer.number += 1
    print(observer.token as Any, observer.number)
}

run()
